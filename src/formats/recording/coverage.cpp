#include "formats/recording/coverage.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/sort.hpp"

namespace culprit::formats {
namespace {

/// A longer window has a few samples of each thread, and in a trace of coarse steps it matters where they fall.
constexpr Ns longest_borrowing_window = 20 * millisecond;
/// No launcher and no survey leaves more, so the rest of a damaged recording's cadences are ignored.
constexpr std::size_t most_windows = 1U << 20U;

/// Adds what the cadences keep of `outer`, each standing for as many times its length as its period is of its window.
void cut_by_periods(const Window& outer, std::span<const wire::CadenceRow> cadences, Coverage& parts) {
  auto next = std::ranges::upper_bound(cadences, outer.from, {}, &wire::CadenceRow::time_ns);
  for (Ns from = outer.from; from < outer.to && parts.size() < most_windows;) {
    while (next != cadences.end() && next->time_ns <= from) ++next;
    Ns until = next == cadences.end() ? outer.to : std::min(next->time_ns, outer.to);
    Window part = make_window(from, until, until);
    if (const wire::CadenceRow* own = next == cadences.begin() ? nullptr : &*std::prev(next);
        own != nullptr && own->window_ns < own->period_ns) {
      const Ns period_begin = from - (from - own->time_ns) % own->period_ns;
      until = std::min(until, period_begin + own->period_ns);
      part = make_window(from, std::clamp(period_begin + own->window_ns, from, until), until);
      part.stands_for = portion(part.to - part.from, own->period_ns, own->window_ns);
    }
    if (part.to == outer.to) part.sampled_until = outer.sampled_until;
    if (part.to > part.from) parts.push_back(part);
    from = until;
  }
}

}  // namespace

Window make_window(Ns from, Ns to, Ns until) {
  return {from, to, until - from, to - from <= longest_borrowing_window ? until : to};
}

Coverage thin_out(const Coverage& windows, std::span<const wire::CadenceRow> cadences) {
  Coverage kept;
  // A window of which nothing is left is spoken for by the next, or else by the last.
  Ns unspoken = 0;
  for (const Window& window : windows) {
    const std::size_t first = kept.size();
    cut_by_periods(window, cadences, kept);
    unspoken += window.stands_for;
    const std::span<Window> parts = std::span(kept).subspan(first);
    const auto is_whole = [](const Window& part) { return part.stands_for == part.to - part.from; };
    // In a window that stands only for itself, so do the parts that have no gap, if others can make up the rest.
    const bool spares_whole = is_whole(window) && !std::ranges::all_of(parts, is_whole);
    Ns left = 0;
    for (const Window& part : parts) {
      if (spares_whole && is_whole(part)) {
        unspoken -= part.stands_for;
      } else {
        left += part.stands_for;
      }
    }
    for (Window& part : parts) {
      if (spares_whole && is_whole(part)) continue;
      const Ns share = portion(unspoken, part.stands_for, left);
      left -= std::exchange(part.stands_for, share);
      unspoken -= share;
    }
  }
  if (kept.empty() || kept.size() >= most_windows) return windows;
  kept.back().stands_for += unspoken;
  return kept;
}

Coverage thin_out(Coverage windows, const record::Manifest& manifest, std::span<const wire::CadenceRow> all_cadences) {
  if (const Ns period = wire::window_ns * manifest.window_stride; manifest.window_stride > 1) {
    const Ns first = manifest.begin_ns - (manifest.begin_ns - manifest.window_origin_ns) % period;
    windows = thin_out(windows, std::array{wire::CadenceRow{first, 0, period, wire::window_ns}});
  }
  std::map<std::uint32_t, std::vector<wire::CadenceRow>> by_launcher;
  for (const wire::CadenceRow& row : all_cadences) by_launcher[row.process].push_back(row);
  for (auto& [launcher, cadences] : by_launcher) {
    sort_by(cadences, &wire::CadenceRow::time_ns);
    windows = thin_out(windows, cadences);
  }
  return windows;
}

Clock::Clock(Coverage windows, Ns begin, Ns end) : begin(begin), end(end), windows_(std::move(windows)), starts_{0} {
  Ns whole = 0;
  Ns stood_for = 0;
  for (std::size_t i = 0; i < windows_.size(); ++i) {
    const Window& window = windows_[i];
    detailed_ += window.to - window.from;
    const bool is_whole = window.stands_for <= window.to - window.from;
    (is_whole ? whole : stood_for) += window.stands_for;
    stretches_.push_back(i == 0 ? 0 : stretches_.back() + (window.from > windows_[i - 1].to ? 1 : 0));
  }
  if (stood_for > whole && detailed_ > whole) stride_ = ratio(stood_for, detailed_ - whole);
  for (Ns sum = 0; const Window& window : windows_) {
    sum += window.stands_for;
    starts_.push_back(stride_ == 1 ? sum : scaled(sum, 1 / stride_));
  }
}

std::size_t Clock::window_at(Ns time) const {
  return std::max<std::ptrdiff_t>(std::ranges::upper_bound(windows_, time, {}, &Window::from) - windows_.begin(), 1) -
         1;
}

Ns Clock::operator()(Ns time) const {
  const std::size_t i = window_at(time);
  const Window& window = windows_[i];
  const Ns into = std::clamp(time, window.from, window.to) - window.from;
  const Ns length = window.to - window.from;
  return starts_[i] + (length == length_in_trace(i) ? into : portion(into, length_in_trace(i), length));
}

bool Clock::keeps(Ns time) const { return meets(time, time); }

bool Clock::meets(Ns from, Ns to) const {
  const Window& window = windows_[window_at(to)];
  return to >= window.from && from <= window.to;
}

std::int64_t Clock::rescale(Ns time, std::int64_t amount) const {
  const std::size_t i = window_at(time);
  const Ns length = windows_[i].to - windows_[i].from;
  if (amount <= 0 || length == length_in_trace(i)) return amount;
  // Rounding by the time's lowest digits keeps sums right.
  constexpr Ns ways_to_round = 61;
  const double rounding = ratio(time % ways_to_round, ways_to_round);
  const double slope = ratio(length_in_trace(i), length);
  return std::max<std::int64_t>(static_cast<std::int64_t>(static_cast<double>(amount) * slope + rounding), 1);
}

std::optional<Clock::Place> Clock::place_sample(Ns time) const {
  const std::size_t i = window_at(time);
  const Window& window = windows_[i];
  if (time < window.from || time > window.sampled_until) return std::nullopt;
  const Ns sampled = window.sampled_until - window.from;
  // One from the gap goes to the same fraction of the window, and so the borrowed ones are spread evenly.
  const Ns place = time <= window.to
                       ? (*this)(time)
                       : starts_[i] + portion(length_in_trace(i), time - window.to, window.sampled_until - window.to);
  return Place{place, sampled == length_in_trace(i) ? 1 : ratio(length_in_trace(i), sampled)};
}

}  // namespace culprit::formats
