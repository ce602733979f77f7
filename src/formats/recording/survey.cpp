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
constexpr double message_weight = 0.7;

/// This many rows are analysed in well under a second on one core.
constexpr double prompt_rows = 120'000;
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
  if (!std::exchange(has_begun_, true)) {
    realtime_lead_ns_ = manifest.realtime_lead_ns;
    begin_ = end_ = manifest.begin_ns;
  }
  if (manifest.window_stride > 1) longest_period_ = std::max(longest_period_, wire::window_ns * manifest.window_stride);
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
    for (const wire::CadenceRow& cadence : rows.cadences)
      longest_period_ = std::max(longest_period_, cadence.period_ns);
    has_rests_ |= !rows.cadences.empty();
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

  // With rests, a shorter cell might lie between two windows, and seem quiet.
  const Ns count = std::clamp(wall / std::max<Ns>(longest_period_, 1), Ns{1}, cell_count);
  const auto bound = [&](Ns cell) { return begin_ + portion(wall, cell, count); };
  std::vector<double> cells(count);
  for (Ns i = 0; i < count; ++i) cells[i] = rows_between(bound(i), bound(i + 1));
  const double quiet_limit = affordable / static_cast<double>(2 * count);
  double quiet = 0;
  double busy = 0;
  for (const double rows : cells) (rows <= quiet_limit ? quiet : busy) += rows;
  const double share = (affordable - quiet) / std::max(busy, affordable - quiet);

  const auto busy_cells = std::ranges::count_if(cells, [&](double rows) { return rows > quiet_limit; });
  const Ns by_threads = static_cast<Ns>(affordable / least_rows_for_thread) / std::max<Ns>(most_threads_, 1);
  const Ns by_periods = scaled(portion(wall, busy_cells, count), share) / std::max<Ns>(longest_period_, 1);
  const Ns window_count = std::max(std::min(by_threads, by_periods), fewest_windows);
  const Ns cells_each = (busy_cells + window_count - 1) / window_count;
  Coverage windows;
  for (Ns first = 0, last = 0; first < count; first = last) {
    const bool is_quiet = cells[first] <= quiet_limit;
    for (last = first + 1;
         last < count && (cells[last] <= quiet_limit) == is_quiet && (is_quiet || last - first < cells_each);)
      ++last;
    const Ns length = bound(last) - bound(first);
    // At least one period, which has one of the launchers' windows.
    const Ns kept = is_quiet ? length : std::clamp(std::max(scaled(length, share), longest_period_), Ns{1}, length);
    windows.push_back(make_window(bound(first), bound(first) + kept, bound(last)));
  }
  return windows;
}

}  // namespace culprit::formats
