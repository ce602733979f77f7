#include "formats/paraver/reader.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/paraver/extrae.hpp"
#include "formats/text/input.hpp"
#include "formats/text/numbers.hpp"

namespace culprit::formats::paraver {
namespace {

using events::Damage;
using events::LocationId;
using text::take_number;

constexpr std::size_t most_pairs = 4096;
/// Records that stop more than one part in this many before the stated end mean a cut file.
constexpr Ns duration_over_missing_end = 100;
/// A thread with records takes bytes of the file, and a true header has few without any.
constexpr std::uint64_t most_silent_threads = 1024;

/// The file's name without .gz and .prv, or any other last part.
Path stem_of(Path path) {
  if (path.extension() == ".gz") path.replace_extension();
  return path.replace_extension();
}

std::optional<Path> find_labels(const Path& path) {
  std::error_code problem;
  for (const char* ending : {".pcf", ".pcf.gz", ".PCF"}) {
    if (Path labels = stem_of(path).concat(ending); std::filesystem::is_regular_file(labels, problem)) return labels;
  }
  return std::nullopt;
}

class Reader {
 public:
  Reader(const Path& path, const Exchange& exchange) : input_(path), exchange_(exchange) {
    if (const std::optional<Path> labels = find_labels(path)) {
      labels_ = Labels(*labels);
    } else {
      shard_.warnings.push_back(
          {"no-labels",
           fmt::format("There is no {}.pcf beside the trace, so calls have numbers for names and collectives are left "
                       "out. Put it there.",
                       printable(stem_of(path).filename().string())),
           diagnosis::Warning::whole_run});
    }
  }

  events::Shard read() {
    std::optional<std::string_view> line = input_.line();
    while (line && trim(*line).empty()) line = input_.line();
    read_header(line.value_or(""));
    while ((line = input_.line())) {
      if (const std::string_view text = trim(*line); !text.empty() && !text.starts_with('#') && !add_record(text))
        ++damages_[input_.is_unterminated() ? Damage::cut_file : Damage::bad_record];
    }
    const bool ends_early = latest_ < duration_ - duration_ / duration_over_missing_end;
    if (input_.is_cut() || ends_early) damages_[Damage::cut_file] = 1;
    if (exchange_.rank() == 0)
      std::tie(shard_.damages, shard_.events, shard_.bytes) = std::tuple(damages_, records_, input_.file_bytes());
    for (std::size_t task = 0; task < tasks_.size(); ++task) {
      for (std::size_t i = 0; owns(task) && i < firsts_[task + 1] - firsts_[task]; ++i) {
        replay(std::move(tasks_[task].thread(i)), task + i == 0 && !ends_early ? duration_ : 0, labels_,
               LocationId(firsts_[task] + i), shard_);
      }
    }
    return std::move(shard_);
  }

 private:
  struct Place {
    std::size_t task;
    std::size_t thread;
  };

  [[nodiscard]] bool owns(std::size_t task) const { return task % exchange_.size() == exchange_.rank(); }

  static std::uint64_t header_number(std::string_view& text) {
    const std::optional<std::uint64_t> number = take_number(text);
    if (!number) throw Error("its Paraver header is damaged or cut off. Merge the trace again with mpi2prv.");
    return *number;
  }

  /// "#Paraver (date):duration_ns:nodes(cpus):applications:tasks(threads:node,...),communicators"
  void read_header(std::string_view text) {
    const auto skip_past = [&](std::string_view mark) {
      text.remove_prefix(std::min(text.find(mark), text.size() - mark.size()) + mark.size());
    };
    if (!contains(text, "):")) text = "):";
    skip_past("):");
    const std::string_view length = text.substr(0, text.find(':'));
    unit_ = length.ends_with("_ns") ? 1 : length.ends_with("_ms") ? millisecond : microsecond;
    std::string_view digits = length;
    duration_ = static_cast<Ns>(std::min<std::uint64_t>(header_number(digits), events::latest_time / unit_)) * unit_;
    for (int field = 0; field < 2 && !text.empty(); ++field) skip_past(":");
    events::Layout& layout = shard_.layout;
    layout.world = layout.groups.add({"MPI_COMM_WORLD"});
    for (std::uint64_t application = 1, count = header_number(text); application <= count; ++application) {
      applications_.push_back(tasks_.size());
      for (std::uint64_t task = 0, tasks = header_number(text); task < tasks; ++task) {
        add_task(application, header_number(text));
        header_number(text);
      }
      // The count of communicators may follow.
      if (application < count && !text.empty()) skip_past(":");
    }
    applications_.push_back(tasks_.size());
    for (trace::Process& process : layout.processes) process.rank = tasks_.size() > 1 ? process.rank : -1;
    layout.format = "paraver";
    layout.focuses_on_mpi = false;
    layout.remedy = "Trace more than one rank or thread, with MPI or OpenMP enabled in Extrae's detail mode.";
  }

  void add_task(std::uint64_t application, std::uint64_t threads) {
    events::Layout& layout = shard_.layout;
    events::check_locations(std::max(threads, threads + layout.locations.size()));
    if (threads == 0 || layout.locations.size() + threads > most_silent_threads + input_.file_bytes())
      throw Error("its header states threads that it cannot have. Merge the trace again with mpi2prv.");
    const trace::ProcessId process = layout.processes.add({.rank = static_cast<int>(tasks_.size())});
    layout.groups[layout.world].members.emplace_back(layout.locations.size());
    events::Group team;
    for (std::uint64_t i = 0; i < threads; ++i) {
      team.members.push_back(layout.locations.add({process}));
      layout.holders.add(tasks_.size() % exchange_.size());
    }
    tasks_.emplace_back(application, owns(tasks_.size()) ? threads : 0,
                        threads > 1 ? layout.groups.add(std::move(team)) : events::GroupId());
    firsts_.push_back(layout.locations.size());
  }

  [[nodiscard]] std::optional<std::size_t> task_of(std::optional<std::uint64_t> application,
                                                   std::optional<std::uint64_t> task) const {
    if (!application || !task || *application - 1 >= applications_.size() - 1) return std::nullopt;
    const std::size_t first = applications_[*application - 1];
    return *task - 1 < applications_[*application] - first ? std::optional(first + *task - 1) : std::nullopt;
  }

  /// "cpu:application:task:thread"
  std::optional<Place> take_place(std::string_view& text) const {
    take_number(text);
    const std::optional<std::uint64_t> application = take_number(text);
    const std::optional<std::size_t> task = task_of(application, take_number(text));
    const std::uint64_t thread = take_number(text).value_or(0) - 1;
    return task && thread < firsts_[*task + 1] - firsts_[*task] ? std::optional(Place{*task, thread}) : std::nullopt;
  }

  std::optional<Ns> take_time(std::string_view& text) {
    const std::optional<std::uint64_t> time = take_number(text);
    if (!time || *time > static_cast<std::uint64_t>(events::latest_time / unit_)) return std::nullopt;
    latest_ = std::max(latest_, static_cast<Ns>(*time) * unit_);
    return static_cast<Ns>(*time) * unit_;
  }

  /// False if it is damaged.
  bool add_record(std::string_view text) {
    if (text.size() < 2 || text[1] != ':') return false;
    const char kind = text[0];
    text.remove_prefix(2);
    if (kind == 'c') return add_communicator(text);
    if (kind == 'i' || kind == 'd') return true;
    const std::optional<Place> place = take_place(text);
    const std::optional<Ns> time = take_time(text);
    if (!place || !time || text.empty()) return false;
    const bool is_read = kind == '1'   ? add_state(*place, *time, text)
                         : kind == '2' ? add_events(*place, *time, text)
                                       : kind == '3' && add_message(*place, *time, text);
    records_ += is_read ? 1 : 0;
    return is_read;
  }

  bool add_communicator(std::string_view text) {
    const std::optional<std::uint64_t> application = take_number(text);
    const std::optional<std::uint64_t> id = take_number(text);
    const std::optional<std::uint64_t> size = take_number(text);
    events::Group group;
    while (const std::optional<std::size_t> task = task_of(application, take_number(text)))
      group.members.emplace_back(firsts_[*task]);
    if (!application || !id || size != group.members.size()) return false;
    glossary_.communicators[{*application, *id}] = shard_.layout.groups.add(std::move(group));
    return true;
  }

  bool add_state(Place place, Ns begin, std::string_view text) {
    const std::optional<Ns> end = take_time(text);
    const std::optional<std::uint64_t> state = take_number(text);
    if (!end || !state || *end < begin) return false;
    if (owns(place.task) && *end > begin)
      tasks_[place.task].thread(place.thread).states.push_back({begin, *end, static_cast<std::uint32_t>(*state)});
    return true;
  }

  bool add_events(Place place, Ns time, std::string_view text) {
    if (!owns(place.task)) return true;
    pairs_.clear();
    while (pairs_.size() <= most_pairs) {
      const std::optional<std::uint64_t> type = take_number(text);
      if (text.starts_with('-')) text.remove_prefix(1);
      const std::optional<std::uint64_t> value = take_number(text);
      if (!type || !value) break;
      // Most pairs are hardware counters.
      if (*type / 1'000'000 != 42) pairs_.emplace_back(*type, *value);
    }
    if (pairs_.size() > most_pairs) return false;
    tasks_[place.task].add(glossary_, place.thread, time, pairs_);
    return true;
  }

  /// "...:logical send:physical send:receiver's place:logical receive:physical receive:size:tag"
  bool add_message(Place sender, Ns sent, std::string_view text) {
    take_time(text);
    const std::optional<Place> receiver = take_place(text);
    const std::optional<Ns> posted = take_time(text);
    const std::optional<Ns> received = take_time(text);
    const std::optional<std::uint64_t> size = take_number(text);
    if (!receiver || !posted || !received || !size) return false;
    const auto bytes = static_cast<std::uint32_t>(std::min<std::uint64_t>(*size, ~0U));
    ++messages_;
    if (owns(sender.task))
      tasks_[sender.task]
          .thread(sender.thread)
          .messages.push_back({sent, sent, messages_, LocationId(firsts_[receiver->task]), bytes, true});
    if (owns(receiver->task))
      tasks_[receiver->task]
          .thread(receiver->thread)
          .messages.push_back(
              {*posted, std::max(*posted, *received), messages_, LocationId(firsts_[sender.task]), bytes});
    return true;
  }

  text::Input input_;
  const Exchange& exchange_;
  events::Shard shard_;
  events::Damages damages_;
  Labels labels_;
  Glossary glossary_{labels_, shard_.catalogue};
  std::vector<Task> tasks_;
  std::vector<std::size_t> firsts_{0};     ///< Each task's first location.
  std::vector<std::size_t> applications_;  ///< Each one's first task.
  std::vector<Pair> pairs_;
  Ns unit_ = 1;
  Ns duration_ = 0;
  Ns latest_ = 0;
  std::int64_t records_ = 0;
  std::uint32_t messages_ = 0;
};

}  // namespace

events::Shard read(const Path& path, const Exchange& exchange) { return Reader(path, exchange).read(); }

}  // namespace culprit::formats::paraver
