#include "formats/recording/parts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "base/error.hpp"
#include "record/blocks.hpp"

namespace culprit::formats {
namespace {

template <class Visit>
void for_each_row(Run& run, Visit visit) {
  std::apply([&](auto&... table) { (std::ranges::for_each(table, visit), ...); }, run.rows.fields());
  std::ranges::for_each(run.messages, visit);
}

template <class Correct>
void move_times(Run& run, Correct correct) {
  for_each_row(run, [&](auto& row) {
    if constexpr (requires { row.duration_ns; })
      row.duration_ns = correct(row.process, row.time_ns + row.duration_ns) - correct(row.process, row.time_ns);
    if constexpr (requires { row.time_ns; }) row.time_ns = correct(row.process, row.time_ns);
  });
}

/// Gives one part's threads, modules and stacks numbers that come after the run's.
class Renumberer {
 public:
  Renumberer(Run& run, const wire::Rows& part, std::size_t host, std::uint32_t& threads)
      : run_(run), part_(part), host_(host), threads_(threads) {}

  template <class Row>
  void operator()(Row& row) {
    if constexpr (requires { row.process; }) run_.hosts_by_process[row.process = thread(row.process)] = host_;
    if constexpr (requires { row.thread; }) row.thread = thread(row.thread);
    if constexpr (requires { row.module; }) row.module = after(row.module, part_.modules, run_.rows.modules);
    if constexpr (requires { row.stack; }) row.stack = after(row.stack, part_.stacks, run_.rows.stacks);
    if constexpr (requires { row.object; }) row.object = object(row.object);
    if constexpr (std::is_same_v<Row, wire::StackRow>) row.parent = after(row.parent, part_.stacks, run_.rows.stacks);
    if constexpr (std::is_same_v<Row, wire::AccessRow>) row.owner = after(row.owner, part_.stacks, run_.rows.stacks);
    if constexpr (std::is_same_v<Row, wire::LifeRow>) row.parent = thread(row.parent);
    if constexpr (std::is_same_v<Row, wire::ObjectRow>) row.other_end = object(row.other_end);
    if constexpr (std::is_same_v<Row, wire::CallRow>) {
      row.peer = thread(row.peer);
      if (row.op == wire::Op::condition_wait || row.op == wire::Op::connect) row.value = object(row.value);
      if (row.op == wire::Op::process_create || row.op == wire::Op::process_wait) row.value = thread(row.value);
    }
  }

  std::uint32_t thread(std::uint32_t id) {
    if (id == 0) return 0;
    const auto [entry, is_new] = known_.try_emplace(id);
    return is_new ? entry->second = ++threads_ : entry->second;
  }

 private:
  static std::uint32_t after(std::uint32_t number, const auto& own, const auto& earlier) {
    return number == 0 || number > own.size() ? 0 : number + earlier.size();
  }
  [[nodiscard]] std::uint64_t object(std::uint64_t number) const {
    return (number & wire::global_object) != 0 ? number ^ host_ * 0x9E3779B97F4A7C15 >> 15U << 12U : number;
  }

  Run& run_;
  const wire::Rows& part_;
  std::size_t host_;
  std::uint32_t& threads_;
  std::unordered_map<std::uint32_t, std::uint32_t> known_;
};

class Joiner {
 public:
  void add(Run part) {
    const record::Manifest& own = part.manifest;
    const bool is_first = hosts_.empty();
    const Ns kernel_to_day = own.realtime_lead_ns + own.namespace_lead_ns;
    const auto [entry, is_new] =
        hosts_.try_emplace({own.boot, own.boot != 0 ? "" : own.host}, hosts_.size(), kernel_to_day);
    const auto [host, to_day] = entry->second;
    if (is_first) first_to_day_ = own.realtime_lead_ns;
    // Launchers under one kernel share its clock exactly.
    const Ns shift = to_day - first_to_day_ - own.namespace_lead_ns;
    move_times(part, [&](std::uint32_t /*process*/, Ns time) { return time + shift; });
    Renumberer renumber(run_, part.rows, host, threads_);
    for_each_row(part, std::ref(renumber));
    record::append_rows(run_.rows, part.rows);
    run_.messages.insert(run_.messages.end(), part.messages.begin(), part.messages.end());

    if (is_first) {
      run_.manifest = own;
      run_.manifest.process = renumber.thread(own.process);
      run_.manifest.launcher_cpu_ns = 0;
      run_.chosen = part.chosen;
      run_.sends = 0;
    }
    add_outcome(part);
    if (is_new) run_.spans.emplace_back(own.begin_ns + shift, part.end_ns + shift);
    auto& [begin, end] = run_.spans[host];
    begin = std::min(begin, own.begin_ns + shift);
    end = std::max(end, part.end_ns + shift);
    if (part.detail_end_ns < part.end_ns) detail_end_ = std::min(detail_end_, part.detail_end_ns + shift);
    if (is_new) return run_.hosts.push_back(part.hosts.front());
    trace::Host& shared = run_.hosts[host];
    shared.cores = std::min(shared.cores + own.cores, std::max(shared.machine_cores, 1));
    shared.fault_cost = std::max(shared.fault_cost, own.fault_cost_ns);
    shared.launcher_cpu += own.launcher_cpu_ns;
    shared.quota_cores = 0;  // Nothing says whether the launchers shared one.
  }

  Run take(std::size_t parts) {
    run_.parts = parts;
    run_.detail_end_ns = detail_end_;
    correct_clocks(run_, std::vector<ClockCorrection>(run_.hosts.size()));
    return std::move(run_);
  }

  /// What many parts warn of is said once.
  void warn(const diagnosis::Warning& warning) {
    if (said_.insert(warning.code).second) run_.warnings.push_back(warning);
  }

 private:
  void add_outcome(const Run& part) {
    record::Manifest& all = run_.manifest;
    if (all.ending == record::Ending::exited) all.ending = part.manifest.ending;
    if (all.exit_status == 0) all.exit_status = part.manifest.exit_status;
    all.window_stride = std::max(all.window_stride, part.manifest.window_stride);
    all.launcher_cpu_ns += part.manifest.launcher_cpu_ns;
    run_.bytes += part.bytes;
    run_.is_whole &= part.is_whole;
    run_.lost_records += part.lost_records;
    run_.sends = run_.sends && part.sends ? std::optional(*run_.sends + *part.sends) : std::nullopt;
    const Ns unpaid = run_.rests.unpaid + part.rests.unpaid;
    if (part.rests.is_measured && part.rests.unpaid >= run_.rests.unpaid / static_cast<Ns>(++rested_parts_))
      run_.rests = part.rests;
    run_.rests.unpaid = unpaid;
    for (const diagnosis::Warning& warning : part.warnings) warn(warning);
  }

  Run run_;
  std::map<std::pair<std::uint64_t, std::string>, std::pair<std::size_t, Ns>> hosts_;
  Ns first_to_day_ = 0;
  Ns detail_end_ = std::numeric_limits<Ns>::max();
  std::uint32_t threads_ = 0;
  std::size_t rested_parts_ = 0;
  std::set<std::string> said_;
};

}  // namespace

std::vector<Path> list_parts(const Path& folder) {
  std::map<int, Path> parts;
  std::error_code problem;
  if (std::filesystem::exists(folder / wire::manifest_file, problem)) return {};
  for (const auto& entry : std::filesystem::directory_iterator(folder, problem)) {
    const std::string name = entry.path().filename();
    const char* end = name.data() + name.size();
    int rank = 0;
    if (name.starts_with(wire::part_prefix) && entry.is_directory(problem) &&
        std::from_chars(name.data() + std::string_view(wire::part_prefix).size(), end, rank).ptr == end) {
      parts[rank] = entry.path();
    }
  }
  std::vector<Path> folders;
  folders.reserve(parts.size());
  for (const auto& [rank, path] : parts) folders.push_back(path);
  return folders;
}

Run join_parts(const std::vector<Path>& folders, bool wants_all) {
  Survey survey;
  for (const Path& folder : folders) {
    try {
      survey.add(folder, record::read_manifest(folder));
    } catch (const Error&) {
      continue;  // Reading it will say why.
    }
  }
  const Coverage windows = survey.choose(wants_all);
  Joiner joiner;
  std::size_t unread = 0;
  for (const Path& folder : folders) {
    try {
      joiner.add(read_part(folder, record::read_manifest(folder), survey, windows));
    } catch (const Error& error) {
      if (++unread == folders.size()) throw;
      joiner.warn({"part-unreadable", fmt::format("A rank's part is left out: {}", error.what()),
                   diagnosis::Warning::whole_run});
    }
  }
  return joiner.take(std::max<std::size_t>(folders.size(), 2));
}

void correct_clocks(Run& run, const std::vector<ClockCorrection>& corrections) {
  move_times(run, [&](std::uint32_t process, Ns time) { return corrections[run.host_of(process)](time); });
  const bool has_all_detail = run.detail_end_ns >= run.end_ns && run.end_ns > 0;
  run.manifest.begin_ns = std::numeric_limits<Ns>::max();
  run.end_ns = 0;
  for (std::size_t host = 0; host < run.spans.size(); ++host) {
    auto& [begin, end] = run.spans[host];
    run.manifest.begin_ns = std::min(run.manifest.begin_ns, begin = corrections[host](begin));
    run.end_ns = std::max(run.end_ns, end = corrections[host](end));
  }
  run.detail_end_ns = has_all_detail ? run.end_ns : std::clamp(run.detail_end_ns, run.manifest.begin_ns, run.end_ns);
}

}  // namespace culprit::formats
