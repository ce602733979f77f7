#include <fcntl.h>
#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/live.hpp"
#include "live/pipe.hpp"

namespace culprit::cli {
namespace {

using diagnosis::Watched;

/// Where the view cannot be redrawn, a line comes each second, even if its interval ends a little early.
constexpr double least_line_gap_s = 0.95;
/// A client's request waits for no longer than this step.
constexpr double request_step_s = 0.02;
/// A short watch is still cut into this many intervals, so that it shows a series.
constexpr double least_intervals_watched = 8;
/// An interval that the user did not ask for is long enough for a few looks.
constexpr double shortest_chosen_interval_s = 0.02;
/// A shorter interval may hold no look at all.
constexpr double shortest_interval_s = 0.01;

/// Draws each frame over the one before. A program that we started writes to the same terminal, so then it only adds
/// lines.
class View {
 public:
  explicit View(bool owns_terminal) : redraws_(owns_terminal && isatty(STDERR_FILENO) != 0) {}
  ~View() { draw(""); }
  View(const View&) = delete;
  View& operator=(const View&) = delete;

  void show(const Watched& watched) {
    if (redraws_) return draw(report::live_view(watched, report::style_for(STDERR_FILENO)));
    if (watched.wall_s < told_s_ + least_line_gap_s) return;
    told_s_ = watched.wall_s;
    announce(report::live_line(watched));
  }
  void tell(const std::string& text) {
    draw("");
    announce(text);
  }

 private:
  void draw(const std::string& frame) {
    write_all(STDERR_FILENO, (lines_ > 0 ? fmt::format("\r\033[{}A\033[J", lines_) : "") + frame);
    lines_ = std::ranges::count(frame, '\n');
  }

  bool redraws_;
  std::ptrdiff_t lines_ = 0;
  double told_s_ = 0;
};

std::pair<int, int> descriptors_for_stream(const Arguments& arguments) {
  if (arguments.stream_descriptors.empty()) {
    if (!arguments.command.empty() || arguments.json == "-")
      throw Error(
          "--stream needs standard input and output, which are taken. Give two other descriptors, as in --stream-fds "
          "3,4.");
    return {STDIN_FILENO, STDOUT_FILENO};
  }
  std::vector<int> numbers;
  for (const std::string_view word : split(arguments.stream_descriptors, ',')) {
    const long number = std::strtol(std::string(word).c_str(), nullptr, 10);
    // The program does not inherit them.
    numbers.push_back(number > STDERR_FILENO && number < INT32_MAX &&
                              fcntl(static_cast<int>(number), F_SETFD, FD_CLOEXEC) == 0
                          ? static_cast<int>(number)
                          : -1);
  }
  if (numbers.size() != 2 || std::ranges::min(numbers) < 0)
    throw Error(
        fmt::format("--stream-fds '{}' is not two open descriptors above 2. Write it as 3,4, with 3<requests 4>events.",
                    arguments.stream_descriptors));
  return {numbers[0], numbers[1]};
}

/// Returns the event that answers it.
std::string serve(steering::Monitor& monitor, report::StreamRequest& request) {
  try {
    if (!request.error.empty()) return "error";
    if (request.command == "enable") monitor.show(steering::Expression(request.metric, "enable"));
    if (request.command == "disable" && !monitor.hide(request.metric))
      throw Error(fmt::format("'{}' is not enabled. Write it as it was enabled.", request.metric));
    if (request.command != "read" && request.command != "resources") return request.command + "d";
    const std::size_t before = monitor.so_far().times_s.size();
    monitor.step(request_step_s);
    if (monitor.so_far().times_s.size() == before) monitor.close_interval();
    return request.command == "read" ? "sample" : "resources";
  } catch (const Error& error) {
    request.error = error.what();
    return "error";
  }
}

Watched stream(steering::Watching watching, std::pair<int, int> descriptors) {
  const Watched* known = nullptr;
  bool is_heard = true;
  const auto send = [&](const std::string& event, const report::StreamRequest& request) {
    is_heard &= write_all(descriptors.second, report::stream_event(event, *known, request));
  };
  watching.tell = [&](const std::string& text) { send("warning", {.error = text}); };
  steering::Monitor monitor(
      watching, watching.metrics.empty() ? std::vector<steering::Expression>() : steering::metrics_of(watching));
  known = &monitor.so_far();
  for (const std::string& metric : watching.metrics) monitor.show(steering::Expression(metric, "--metric"));
  send("ready", {});
  live::LineReader requests(descriptors.first);
  // With no more requests and nothing to report, there is no reason to stay.
  for (bool goes_on = true;
       goes_on && is_heard && (!requests.is_at_end() || !known->metrics.empty() || !watching.target.command.empty());) {
    const double before_s = known->wall_s;
    goes_on = monitor.step(std::min(watching.interval_s, request_step_s));
    if (known->wall_s != before_s && !known->metrics.empty()) send("sample", {});
    for (std::optional<std::string> line; goes_on && (line = requests.read_line(0));) {
      report::StreamRequest request = report::read_request(*line);
      goes_on = request.command != "quit";
      if (goes_on && !trim(*line).empty()) send(serve(monitor, request), request);
    }
  }
  Watched watched = monitor.finish();
  known = &watched;
  send("end", {});
  return watched;
}

}  // namespace

steering::Watching watching_from(const Arguments& arguments, const char* name) {
  if ((arguments.process != 0 ? 1 : 0) + (arguments.command.empty() ? 0 : 1) + arguments.words.size() != 1)
    throw Error(
        fmt::format("{0} needs one program: --pid PID, a job's recording folder, or '--' and a command, as in 'culprit "
                    "{0} -- ./app'.",
                    name));
  const wire::Plan plan = plan_from(arguments);
  steering::Watching watching{
      {arguments.process, arguments.command, arguments.words.empty() ? "" : arguments.words.front()},
      {.sampler = plan.sampler, .only = arguments.only, .is_read_only = arguments.process != 0 && !arguments.may_probe},
      arguments.metrics,
      to_seconds(plan.duration_ns)};
  if (!arguments.max_overhead.empty() &&
      (watching.settings.max_overhead = parse_share(arguments.max_overhead, "--max-overhead")) <= 0)
    throw Error("--max-overhead leaves no room to measure. Give more, such as 1%.");
  if (watching.for_s > 0)
    watching.interval_s =
        std::clamp(watching.for_s / least_intervals_watched, shortest_chosen_interval_s, watching.interval_s);
  if (!arguments.interval.empty() &&
      (watching.interval_s = to_seconds(parse_duration(arguments.interval, "--interval"))) < shortest_interval_s)
    throw Error(fmt::format("--interval '{}' is too short to measure over. Give at least 10ms.", arguments.interval));
  watching.tell = announce;
  return watching;
}

int status_after(const Watched& watched, const Arguments& arguments) {
  if (!arguments.command.empty()) return watched.exit_status.value_or(0);
  return watched.death.empty() ? 0 : failed;
}

int watch(const Arguments& arguments) {
  steering::Watching watching = watching_from(arguments, "watch");
  const Outputs outputs(arguments.json);
  Watched watched;
  if (arguments.streams || !arguments.stream_descriptors.empty()) {
    watched = stream(watching, descriptors_for_stream(arguments));
    if (!watched.death.empty()) announce(watched.death);
    outputs.write(report::to_json(watched));
    return status_after(watched, arguments);
  }
  {
    View view(arguments.command.empty());
    watching.tell = [&](const std::string& text) { view.tell(text); };
    watched = steering::watch(watching, [&](const Watched& so_far) { view.show(so_far); });
  }
  outputs.present(watched, !arguments.command.empty());
  return status_after(watched, arguments);
}

}  // namespace culprit::cli
