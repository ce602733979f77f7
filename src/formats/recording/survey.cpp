#include "formats/recording/survey.hpp"

#include <numeric>
#include <unordered_set>

#include "base/memory.hpp"
#include "base/progress.hpp"
#include "formats/recording/damage.hpp"
#include "record/blocks.hpp"

namespace culprit::formats {
namespace {

// Rows count by what they cost the analysis, with a call as 1.
constexpr double usage_weight = 0.15;
constexpr double sample_weight = 0.4;
constexpr double life_weight = 2;
constexpr double message_weight = 1.1;

/// This many rows are analysed in well under a second on one core.
constexpr double prompt_rows = 100'000;
/// A run of this length may wait a second for its answer, and a longer one in proportion.
constexpr Ns prompt_run = 50 * second;
constexpr double bytes_per_row = 1100;
constexpr double usual_memory = 512U << 20U;
/// What Culprit needs before it has read anything.
constexpr double base_memory = 64U << 20U;
constexpr double fewest_rows = 5000;

/// The run is cut into this many cells, each either quiet or busy. That is how closely a finding's phase is known.
constexpr Ns cell_count = 64;
constexpr Ns fewest_windows = 4;
/// A window must span many calls of each thread, or it would be mostly edges.
constexpr double least_rows_for_thread = 64;

double affordable_rows(Ns wall, bool wants_all) {
  const bool is_limit_all = wants_all || is_memory_limit_chosen();
  const auto limit = static_cast<double>(memory_limit());
  const double in_memory = ((is_limit_all ? limit : std::min(limit, usual_memory)) - base_memory) / bytes_per_row;
  const double in_time = prompt_rows * std::max(ratio(wall, prompt_run), 1.0);
  return std::max(is_limit_all ? in_memory : std::min(in_memory, in_time), fewest_rows);
}

struct Cell {
  Ns from = 0;
  Ns to = 0;
  Ns detailed = 0;  ///< How much of it the launchers kept.
  double rows = 0;
  bool is_quiet = false;
};

/// About equal cells, each of which begins with time that was recorded.
std::vector<Cell> cut_into_cells(const Coverage& recorded, Ns begin, Ns end) {
  const Ns length = (end - begin + cell_count - 1) / cell_count;
  std::vector<Cell> cells{{begin}};
  for (const Window& window : recorded) {
    for (Ns from = window.from; from < window.to;) {
      if (from >= cells.back().from + length) cells.push_back({cells.back().to = from});
      const Ns to = std::min(window.to, std::max(cells.back().from + length, from + 1));
      cells.back().detailed += to - std::exchange(from, to);
    }
  }
  cells.back().to = end;
  return cells;
}

/// The share of each busy cell's time that can be read. Where the launchers kept less than that, it is all of theirs.
double find_share(const std::vector<Cell>& cells, double affordable) {
  constexpr int bisections = 40;
  double low = 0;
  double high = 1;
  for (int i = 0; i < bisections; ++i) {
    const double share = (low + high) / 2;
    double rows = 0;
    for (const Cell& cell : cells)
      rows += cell.rows * (cell.is_quiet ? 1 : std::min(share * ratio(cell.to - cell.from, cell.detailed), 1.0));
    (rows > affordable ? high : low) = share;
  }
  return low;
}

/// When that much has been recorded since `from`.
Ns end_of_detail(const Coverage& recorded, Ns from, Ns wanted) {
  for (auto window = std::ranges::upper_bound(recorded, from, {}, &Window::to); window != recorded.end(); ++window) {
    const Ns begin = std::max(window->from, from);
    if (wanted <= window->to - begin) return begin + wanted;
    wanted -= window->to - begin;
  }
  return std::numeric_limits<Ns>::max();
}

}  // namespace

void Survey::count(Ns from, Ns to, double rows) {
  from = std::max<Ns>(from - begin_, 0);
  to = std::max(to - begin_, from);
  if (to >= longest_run) return;
  end_ = std::max(end_, begin_ + to);
  for (; to / slot_ns_ >= std::ssize(slots_); slot_ns_ *= 2) {
    for (std::size_t i = 0; i < slots_.size(); ++i)
      slots_[i] = 2 * i < slots_.size() ? slots_[2 * i] + slots_[2 * i + 1] : 0;
  }
  const Ns slots = to / slot_ns_ - from / slot_ns_ + 1;
  for (Ns i = from / slot_ns_; i <= to / slot_ns_; ++i) slots_[i] += rows / static_cast<double>(slots);
}

void Survey::add(const Path& folder, const record::Manifest& manifest) {
  if (launchers_++ == 0) {
    first_ = manifest;
    begin_ = end_ = manifest.begin_ns;
  }
  first_.window_stride = std::max(first_.window_stride, manifest.window_stride);
  const Ns lead = lead_of(manifest);
  if (manifest.end_ns > manifest.begin_ns) count(manifest.end_ns - lead, manifest.end_ns - lead, 0);
  const auto count_all = [&](const auto& table, double weight) {
    for (const auto& row : table) count(row.time_ns - lead, row.time_ns - lead, weight);
  };
  std::unordered_set<std::uint32_t> alive;
  std::size_t most_alive = 0;
  Ns bytes_read = 0;
  record::read_blocks(folder / wire::events_file, [&](wire::Rows& rows, std::size_t bytes) {
    show_progress("surveying the recording",
                  ratio(bytes_read += static_cast<Ns>(bytes), static_cast<Ns>(manifest.event_bytes)));
    drop_impossible(rows);
    count_all(rows.calls, 1);
    count_all(rows.marks, usage_weight);
    count_all(rows.usages, usage_weight);
    count_all(rows.requests, usage_weight);
    count_all(rows.sightings, sample_weight);
    count_all(rows.samples, sample_weight);
    count_all(rows.accesses, sample_weight);
    count_all(rows.lives, life_weight);
    for (const wire::BurstRow& burst : rows.bursts) {
      count(burst.time_ns - lead, burst.time_ns + burst.duration_ns - lead,
            message_weight * static_cast<double>(burst.order.size()));
    }
    for (const wire::LifeRow& life : rows.lives) {
      if (life.event == wire::Life::thread_start) alive.insert(life.thread);
      if (life.event == wire::Life::thread_end || life.event == wire::Life::process_end) alive.erase(life.thread);
    }
    most_alive = std::max(most_alive, alive.size());
    for (const wire::CadenceRow& row : rows.cadences)
      cadences_.push_back({row.time_ns - lead, launchers_, row.period_ns, row.window_ns});
  });
  most_threads_ += static_cast<std::int64_t>(most_alive);
}

double Survey::rows_between(Ns from, Ns to) const {
  double rows = 0;
  for (Ns i = (from - begin_) / slot_ns_; i < std::ssize(slots_) && begin_ + i * slot_ns_ < to; ++i) {
    const Ns slot = begin_ + i * slot_ns_;
    rows += slots_[i] * ratio(std::min(to, slot + slot_ns_) - std::max(from, slot), slot_ns_);
  }
  return rows;
}

Coverage Survey::choose(bool wants_all) const {
  const Ns wall = end_ - begin_;
  const double affordable = affordable_rows(wall, wants_all);
  if (std::accumulate(slots_.begin(), slots_.end(), 0.0) <= affordable || wall < cell_count) return {};

  const Coverage recorded = thin_out({make_window(begin_, end_, end_)}, first_, cadences_);
  std::vector<Cell> cells = cut_into_cells(recorded, begin_, end_);
  const double quiet_limit = affordable / static_cast<double>(2 * cell_count);
  for (Cell& cell : cells) {
    cell.rows = rows_between(cell.from, cell.to);
    cell.is_quiet = cell.rows <= quiet_limit;
  }
  const double share = find_share(cells, affordable);
  const Ns by_threads = static_cast<Ns>(affordable / least_rows_for_thread) / std::max<Ns>(most_threads_, 1);
  const Ns window_count = std::max(by_threads, fewest_windows);
  const Ns cells_each = (std::ranges::count(cells, false, &Cell::is_quiet) + window_count - 1) / window_count;
  Coverage windows;
  for (auto first = cells.begin(), last = first; first != cells.end(); first = last) {
    while (last != cells.end() && last->is_quiet == first->is_quiet && (first->is_quiet || last - first < cells_each))
      ++last;
    const Ns until = std::prev(last)->to;
    const Ns to =
        first->is_quiet ? until : end_of_detail(recorded, first->from, scaled(until - first->from, share) + 1);
    windows.push_back(make_window(first->from, std::min(to, until), until));
  }
  return windows;
}

}  // namespace culprit::formats
