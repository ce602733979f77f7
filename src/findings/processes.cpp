#include "findings/processes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <set>

#include "base/sort.hpp"

namespace culprit::findings {
namespace {

constexpr std::size_t most_process_rows = 6;
constexpr std::size_t most_waited_for = 3;
/// A process is active if it is busy for this share of the run,
constexpr double least_active_share = 0.01;
/// and otherwise has a row only if it waits, or is waited for, for this share.
constexpr double least_waiting_share = 0.05;
/// Beside the one that is waited for most, another is worth a row if it has this share of that.
constexpr double least_share_of_top_blame = 0.1;

/// The times of some processes, summed over their threads.
struct ProcessRow {
  std::string who;
  std::string program;  ///< Empty for a rank, which is known by its number.
  int count = 1;
  double work_s = 0;
  double io_s = 0;
  double messages_s = 0;
  double waiting_s = 0;
  double blame_s = 0;

  [[nodiscard]] double busy_s() const { return work_s + io_s + messages_s; }

  void add(const ProcessRow& other, double weight) {
    work_s += other.work_s * weight;
    io_s += other.io_s * weight;
    messages_s += other.messages_s * weight;
    waiting_s += other.waiting_s * weight;
    blame_s += other.blame_s * weight;
  }
};

ProcessRow times_of_location(const trace::Trace& trace, const analysis::Analysis& analysis, trace::LocationId id,
                             Ns idle) {
  using analysis::Activity;
  const auto for_run = [&](Ns time) { return to_seconds(portion(time, trace.wall, trace.duration)); };
  const diagnosis::LocationTimes& own = analysis.locations[id.index];
  ProcessRow row{.waiting_s = std::max(own.waiting_s - for_run(idle), 0.0), .blame_s = own.blame_s};
  for (const auto& [item, time] : analysis.profiles[id]) {
    const double seconds = for_run(time);
    if (item.activity == Activity::io || item.activity == Activity::sleep) {
      row.io_s += seconds;
    } else if (item.activity == Activity::sync || item.activity == Activity::transfer) {
      row.messages_s += seconds;
    } else if (analysis::is_busy(item.activity)) {
      row.work_s += seconds;
    }
  }
  return row;
}

/// A main thread has its process's name, and another one ends in it, as in "thread 2 of rank 0".
std::string name_process(const trace::Trace& trace, trace::LocationId id) {
  const trace::Process& process = trace.process_of(id);
  if (trace.is_imported && process.rank < 0 && !process.name.empty()) return process.name;
  constexpr std::string_view link = " of ";
  const std::string& name = trace.locations[id].name;
  const std::size_t at = trace.locations[id].is_main ? std::string::npos : name.rfind(link);
  return at == std::string::npos ? name : name.substr(at + link.size());
}

std::vector<ProcessRow> row_for_each_process(const trace::Trace& trace, const analysis::Analysis& analysis) {
  // Ranks start in any order, and are listed by their numbers.
  std::map<std::tuple<int, int, trace::ProcessId>, ProcessRow> sums;
  // A parked pool, or a rank in MPI's start-up, loses nothing, and no finding counts that waiting.
  std::map<trace::LocationId, Ns> idle;
  for (const analysis::CallTotal& one : analysis.calls) idle[one.location] += one.idle;
  for (const trace::LocationId id : trace.locations.ids()) {
    const trace::Location& location = trace.locations[id];
    const trace::Process& process = trace.process_of(id);
    if (location.is_profile_only || process.is_set_apart) continue;
    const bool is_rank = process.rank >= 0;
    ProcessRow& row = sums[{is_rank ? process.job : 0, process.rank, location.process}];
    row.add(times_of_location(trace, analysis, id, idle[id]), 1);
    if (row.who.empty() || location.is_main) row.who = name_process(trace, id);
    if (!is_rank) row.program = process.name.empty() ? "one program" : process.name;
  }
  std::vector<ProcessRow> rows;
  rows.reserve(sums.size());
  for (const auto& [key, row] : sums) rows.push_back(row);
  return rows;
}

/// A build or a script starts one program many times, and each of those processes is too brief to matter alone.
std::vector<ProcessRow> join_by_program(const std::vector<ProcessRow>& rows) {
  std::vector<ProcessRow> joined;
  std::map<std::string, std::size_t> places;
  for (const ProcessRow& row : rows) {
    const std::size_t place =
        row.program.empty() ? joined.size() : places.try_emplace(row.program, joined.size()).first->second;
    if (place == joined.size()) {
      joined.push_back(row);
      continue;
    }
    joined[place].add(row, 1);
    joined[place].who = fmt::format("{} processes of {}, in all", ++joined[place].count, row.program);
  }
  return joined;
}

/// The busiest, those that are waited for most and the one that waits longest, if that is for more than `least_s`. The
/// others become one row of means.
std::vector<ProcessRow> keep_extremes(const std::vector<ProcessRow>& rows, double least_s) {
  const auto largest_first = [&](auto field) {
    std::vector<std::size_t> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    rank_by(order, [&](std::size_t i) { return std::invoke(field, rows[i]); });
    return order;
  };
  std::set kept{largest_first(&ProcessRow::busy_s).front()};
  if (const std::size_t waiter = largest_first(&ProcessRow::waiting_s).front(); rows[waiter].waiting_s > least_s)
    kept.insert(waiter);
  const std::vector<std::size_t> blamed = largest_first(&ProcessRow::blame_s);
  const double least_blame_s = std::max(least_share_of_top_blame * rows[blamed.front()].blame_s, least_s);
  for (std::size_t i = 0; i < most_waited_for; ++i) {
    if (rows[blamed[i]].blame_s > least_blame_s) kept.insert(blamed[i]);
  }
  std::vector<ProcessRow> shown;
  ProcessRow rest{.count = 0};
  bool are_ranks = true;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (kept.contains(i)) {
      shown.push_back(rows[i]);
      continue;
    }
    rest.add(rows[i], 1);
    rest.count += rows[i].count;
    are_ranks &= rows[i].program.empty();
  }
  shown.push_back(
      {.who = fmt::format("the other {} {}, on average", format_count(rest.count), are_ranks ? "ranks" : "processes"),
       .count = rest.count});
  shown.back().add(rest, 1.0 / rest.count);
  return shown;
}

}  // namespace

std::optional<diagnosis::Table> tabulate_processes(const trace::Trace& trace, const analysis::Analysis& analysis) {
  if (trace.processes.size() < 2 || analysis.locations.empty()) return std::nullopt;
  const double wall_s = to_seconds(trace.wall);
  const auto is_active = [&](const ProcessRow& row) {
    return row.program.empty() || row.busy_s() > least_active_share * wall_s;
  };
  const auto takes_no_part = [&](const ProcessRow& row) {
    return !is_active(row) && std::max(row.waiting_s, row.blame_s) <= least_waiting_share * wall_s;
  };
  std::vector<ProcessRow> rows = row_for_each_process(trace, analysis);
  std::vector<ProcessRow> programs = join_by_program(rows);
  const auto active = std::ranges::count_if(rows, is_active);
  std::erase_if(rows, takes_no_part);
  std::erase_if(programs, takes_no_part);
  // The workers of one program's pool are better seen by their extremes than as one sum.
  if ((rows.size() > most_process_rows || active < 2) && std::ranges::count_if(programs, is_active) >= 2) {
    rows = programs;
  } else if (active < 2) {
    return std::nullopt;
  }
  if (rows.size() > most_process_rows) rows = keep_extremes(rows, least_active_share * wall_s);
  diagnosis::Table table{.name = "processes",
                         .title = "Who works, who waits, and who is waited for:",
                         .columns = {"who", "work_s", "io_s", "messages_s", "waiting_s", "blame_s"}};
  for (const ProcessRow& row : rows)
    table.rows.push_back({row.who, row.work_s, row.io_s, row.messages_s, row.waiting_s, row.blame_s});
  return table;
}

}  // namespace culprit::findings
