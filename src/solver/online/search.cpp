// W3 on a running program. Each hypothesis is tested on the intervals that pass after it is posed, and the first one in
// which it holds both refines it and adds the probes that say who is behind it.

#include <fmt/format.h>
#include <unistd.h>

#include <cmath>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "live/sampling/transcript.hpp"
#include "live/session.hpp"
#include "record/recorder.hpp"
#include "solver/workspace.hpp"

namespace culprit::solver {
namespace {

using live::Activity;
using live::Transcript;

constexpr Ns usual_length = 10 * second;
constexpr std::size_t most_hypotheses = 200;

struct Node {
  rules::Fact why;
  std::map<std::string, std::string> resources;  ///< By axis.
  std::size_t axes_done = 0;
  bool is_refined = false;
  Ns time = 0;
  Ns whole = 0;
  double peak = 0;
  diagnosis::Hypothesis hypothesis;
};

class OnlineSearch {
 public:
  OnlineSearch(Workspace& work, live::Session& session)
      : work_(work), session_(session), agent_(*session.agent()), transcript_(agent_.sampler()) {
    agent_.on_look = [this] { look(); };
  }
  ~OnlineSearch() {
    if (session_.agent() != nullptr) agent_.on_look = nullptr;
  }
  OnlineSearch(const OnlineSearch&) = delete;
  OnlineSearch& operator=(const OnlineSearch&) = delete;

  void run(double length_s) {
    pose_kinds("", -1);
    const double interval_s = length_s * work_.engine.global("shortest-phase");
    for (bool goes_on = true; goes_on && session_.now_s() < length_s && !transcript_.is_full();) {
      const double from_s = session_.now_s();
      const std::size_t first = transcript_.looks().size();
      goes_on = session_.run_until(std::min(from_s + interval_s, length_s));
      const live::Tick tick = session_.read();
      for (const auto& [measure, value] : tick.values) work_.counter.note(measure, value.number, tick.length_s);
      looks_ = std::span(transcript_.looks()).subspan(first);
      for (std::size_t i = 0, posed = nodes_.size(); i < posed && !looks_.empty(); ++i) test(i, from_s);
      if (!looks_.empty()) follow_waits();
    }
    probes_.clear();
  }

  Transcript& transcript() { return transcript_; }

  void conclude() {
    diagnosis::Table table{
        "conclusions", "The search ended at:", {"why", "share", "from_s", "to_s", "where", "calls a second"}};
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const diagnosis::Hypothesis& one = work_.online_hypotheses.emplace_back(nodes_[i].hypothesis);
      const auto is_deeper = [&](const Node& other) {
        return other.hypothesis.parent == static_cast<int>(i) && other.hypothesis.verdict == "confirmed" &&
               !other.resources.contains("location");
      };
      if (one.verdict != "confirmed" || nodes_[i].resources.contains("location") ||
          std::ranges::any_of(nodes_, is_deeper))
        continue;
      const auto calls = work_.counter.mean(fmt::format("calls_per_s({})", value_at(nodes_[i].resources, "code")));
      table.rows.push_back({one.why, one.value.value_or(0), one.from_s, one.to_s, one.where, {}});
      if (calls) table.rows.back().back() = format_count(std::llround(*calls));
    }
    if (!table.rows.empty()) work_.diagnosis.tables.push_back(std::move(table));
  }

 private:
  std::string resource_of(const Transcript::Entry& entry, const std::string& axis) {
    if (axis == "location") return fmt::format("thread {}", entry.thread);
    return axis == "object" ? transcript_.name_of(entry) : agent_.sampler().route(entry.stack).site_name();
  }

  /// In the latest interval: the time that a hypothesis is about, by its resources on an axis, and all the threads'
  /// time.
  std::pair<std::map<std::string, Ns>, Ns> split(const Node& node, const std::string& axis) {
    const std::vector<std::string> metrics = node.why.list("metrics");
    std::map<std::string, Ns> times;
    Ns whole = 0;
    for (const Transcript::Look& look : looks_) {
      for (const Transcript::Entry& entry : look.entries) {
        const auto matches = [&](const auto& wanted) { return resource_of(entry, wanted.first) == wanted.second; };
        if (entry.is_parked || (node.resources.contains("location") && !matches(*node.resources.find("location"))))
          continue;
        whole += look.to - look.from;
        if (std::ranges::count(metrics, live::activity_names[static_cast<std::size_t>(entry.activity)]) > 0 &&
            std::ranges::all_of(node.resources, matches))
          times[axis.empty() ? "" : resource_of(entry, axis)] += look.to - look.from;
      }
    }
    return {times, whole};
  }

  void pose(Node node, int parent) {
    std::vector<std::string> places;
    for (const char* axis : {"object", "code", "location"}) {
      if (node.resources.contains(axis)) places.push_back(node.resources[axis]);
    }
    node.hypothesis = {node.why.text("name"),
                       fmt::format("{}", fmt::join(places, ", ")),
                       session_.now_s(),
                       session_.now_s(),
                       "untested",
                       {},
                       {},
                       parent};
    if (nodes_.size() < most_hypotheses) nodes_.push_back(std::move(node));
  }

  bool pose_kinds(const std::string& of, int parent) {
    const std::size_t before = nodes_.size();
    for (const rules::Fact& why : judge_.facts("why")) {
      if (why.text("parent") == of) pose({why}, parent);
    }
    return nodes_.size() > before;
  }

  void refine(std::size_t number) {
    const Node node = nodes_[number];
    const std::string why = node.why.text("name");
    if (node.axes_done == 0 && pose_kinds(why, static_cast<int>(number))) return;
    if (why == "cpu" && node.resources.contains("code")) count_calls(node.resources.at("code"));
    const std::vector<std::string> axes = node.why.list("axes");
    for (std::size_t i = node.axes_done, before = nodes_.size();
         i < axes.size() && axes[i] != "when" && nodes_.size() == before; ++i) {
      for (const auto& [resource, time] : ranked(split(node, axes[i]).first)) {
        Node narrower{node.why, node.resources, i + 1};
        narrower.resources[axes[i]] = resource;
        if (!resource.empty() && static_cast<double>(nodes_.size() - before) < judge_.global("most-refinements"))
          pose(narrower, static_cast<int>(number));
      }
    }
  }

  void test(std::size_t number, double from_s) {
    Node& node = nodes_[number];
    if (std::ranges::count(node.why.list("metrics"), "faults") > 0) return;
    const auto [times, whole] = split(node, "");
    const double now = ratio(total(times), whole);
    std::tie(node.time, node.whole, node.peak) =
        std::tuple(node.time + total(times), node.whole + whole, std::max(node.peak, now));
    for (const char* type : {"judgement", "measurement", "hypothesis"}) judge_.clear(type);
    judge_.add("hypothesis", {{{"id", "h"}, {"why", node.why.text("name")}, {"depth", 0.0}, {"from", 0.0}}});
    judge_.add("measurement", {{{"hypothesis", "h"}, {"value", ratio(node.time, node.whole)}, {"peak", node.peak}}});
    judge_.run();
    diagnosis::Hypothesis& hypothesis = node.hypothesis;
    for (const rules::Fact& fact : judge_.facts("judgement"))
      std::tie(hypothesis.verdict, hypothesis.value, hypothesis.threshold) =
          std::tuple(fact.text("verdict"), fact.number("value"), fact.number("threshold"));
    const bool holds = hypothesis.verdict == "confirmed";
    if (!holds || now >= hypothesis.threshold) hypothesis.to_s = session_.now_s();
    if (!holds || std::exchange(node.is_refined, true)) return;
    hypothesis.from_s = from_s;
    refine(number);
  }

  void count_calls(const std::string& function) {
    try {
      session_.enable(fmt::format("calls_per_s({})", function));
    } catch (const Error&) {
      return;  // It has no symbol, and the samples stand.
    }
  }

  /// A kind of wait that costs enough for a finding gets the probes that show its other end.
  void follow_waits() {
    const std::map<std::string, std::vector<const char*>> functions{
        {"lock", {}},
        {"barrier", {"pthread_barrier_wait"}},
        {"handoff", {"pthread_cond_signal", "pthread_cond_broadcast", "sem_post", "syscall"}}};
    for (const rules::Fact& why : judge_.facts("why")) {
      const std::string name = why.text("name");
      const auto [times, whole] = split({why}, "");
      if (!functions.contains(name) || ratio(total(times), whole) < judge_.global("least-gain-share") / 2 ||
          !followed_.insert(name).second)
        continue;
      for (live::Subject* subject : agent_.subjects()) {
        for (const char* function : functions.at(name)) {
          for (const live::Definition& one : subject->image.functions(function)) {
            if (one.is_clone()) continue;
            probes_.emplace_back(subject->process.id(), subject->probes.add(function, {{one.address()}}, live::notes));
          }
        }
      }
    }
  }

  void look() {
    const std::vector<live::Subject*> subjects = agent_.subjects();
    transcript_.add(subjects);
    for (const auto& [process, probe] : probes_) {
      for (const auto& [thread, passage] : probe->passages) {
        for (const live::Note& note : passage.notes) {
          // A futex call has its address second, and its operation is 1 to wake.
          const bool is_raw = probe->name == "syscall";
          if (!is_raw || (note.arguments[2] & 0x7FU) == 1)
            ++transcript_.users[{process, note.arguments[is_raw ? 1 : 0]}][thread];
        }
      }
    }
    if (!followed_.contains("lock") || ++turn_ % 4 != 0) return;
    for (const live::Subject* subject : subjects) sample_holder(*subject);
  }

  /// Only a sample that is taken while it surely holds the lock tells what the others wait for.
  void sample_holder(const live::Subject& subject) {
    std::vector<const live::Sighting*> waiters;
    for (const live::Sighting& seen : subject.sightings) {
      const auto holder = std::ranges::find(subject.sightings, seen.awaited, &live::Sighting::thread);
      if (seen.activity == Activity::lock && holder != subject.sightings.end() && !holder->is_blocked)
        waiters.push_back(&seen);
    }
    if (waiters.empty()) return;
    const live::Sighting& waiter = *waiters[turn_ / 4 % waiters.size()];
    try {
      const auto sample = agent_.sampler().peek(
          subject.process, waiter.awaited, [&] { return subject.threads.holder_of(waiter.object) == waiter.awaited; });
      if (sample) transcript_.holders[{subject.process.id(), waiter.object}].push_back(sample->stack);
    } catch (const Error&) {
      followed_.erase("lock");
    }
  }

  Workspace& work_;
  live::Session& session_;
  live::Agent& agent_;
  Transcript transcript_;
  rules::Engine judge_{work_.request.knowledge, work_.request.wishes.knowledge};
  std::vector<Node> nodes_;
  std::span<const Transcript::Look> looks_;
  std::set<std::string> followed_;
  std::vector<std::pair<pid_t, std::shared_ptr<live::Probe>>> probes_;
  std::size_t turn_ = 0;
};

}  // namespace

bool search_online(Workspace& work, const std::string& subject) {
  const Request& request = work.request;
  Experiment& experiment = work.experiment(subject);
  record::Manifest manifest{.command = live::command_of(request.process), .plan = request.plan, .is_attached = true};
  live::Session session({request.process},
                        {.max_overhead = request.wishes.max_overhead.value_or(live::Settings().max_overhead),
                         .sampler = request.plan.sampler,
                         .is_thorough = true});
  session.run_until(to_seconds(request.plan.delay_ns));
  work.counter.add("overhead");
  for (const std::string& measure : work.counter.measures()) session.enable(measure);
  OnlineSearch search(work, session);
  session.start();
  search.run(to_seconds(request.plan.duration_ns > 0 ? request.plan.duration_ns : usual_length));
  if (search.transcript().looks().size() < 2)
    throw Error(
        fmt::format("process {} ended before anything was seen. Start it under Culprit, after '--'.", request.process));
  search.conclude();

  record::describe_machine(manifest, request.process);
  manifest.plan.delay_ns = 0;
  manifest.plan.sampler = session.agent()->sampler().has_perf() ? wire::Sampler::perf : wire::Sampler::timer;
  manifest.ending = record::Ending::window_over;
  for (const std::string& note : session.take_notes()) {
    if (!note.starts_with("calls_per_s(") ||
        std::ranges::any_of(request.wishes.hypotheses, [](const auto& one) { return contains(one, "calls_per_s"); }) ||
        note.starts_with(progress_measure(request.wishes)))
      manifest.warnings.push_back(note);
  }
  if (request.recording.empty()) {
    const store::StoredRun run = store::Store(request.store).add(shell_join(manifest.command));
    std::tie(experiment.run, experiment.folder) = std::tie(run.id, run.recording);
  }
  std::map<std::string, double> progress;
  const Ns length = search.transcript().looks().back().to - search.transcript().looks().front().from;
  if (const auto rate = work.counter.mean(progress_measure(request.wishes)))
    progress[request.wishes.progress] = *rate * to_seconds(length);
  search.transcript().write(experiment.folder, manifest, progress);
  work.diagnosis.search.experiments.push_back({subject, experiment.run, shell_join(manifest.command),
                                               "samples of every thread's state, and probes as hypotheses hold"});
  work.diagnosis.search.runs = 1;
  return true;
}

}  // namespace culprit::solver
