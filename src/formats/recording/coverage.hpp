#pragma once

// Which stretches of a run are in its trace. Three things leave gaps: the rests that keep recording within its budget,
// the thinning that keeps a recording within its size, and the reader's choice of as much as it can analyse
// (survey.hpp).

#include <optional>
#include <span>
#include <vector>

#include "base/units.hpp"
#include "record/manifest.hpp"
#include "wire/sealed.hpp"

namespace culprit::formats {

/// On the recording's clock.
struct Window {
  Ns from = 0;
  Ns to = 0;
  Ns stands_for = 0;     ///< Its own length, and that of the gaps which it speaks for.
  Ns sampled_until = 0;  ///< A short window has too few samples, so it also gets those of the gap after it.
};

/// In order of time.
using Coverage = std::vector<Window>;

/// `from` to `until` is the time that it stands for.
Window make_window(Ns from, Ns to, Ns until);

/// What is left of the windows under one launcher's cadences, which are in order of time. They stand for as much as
/// before.
Coverage thin_out(const Coverage& windows, std::span<const wire::CadenceRow> cadences);

/// The same under a launcher's thinning, and then under the rests of all launchers.
Coverage thin_out(Coverage windows, const record::Manifest& manifest, std::span<const wire::CadenceRow> all_cadences);

/// Maps the recording's clock to the trace's, which starts at 0 and has no gaps.
///
/// Each window gets a length in proportion to what it stands for, so that one factor scales any sum up to the run. That
/// factor is such that the windows which stand for most of the run keep about their real lengths.
class Clock {
 public:
  /// There must be a window.
  Clock(Coverage windows, Ns begin, Ns end);

  /// All of a gap is at one time.
  [[nodiscard]] Ns operator()(Ns time) const;
  [[nodiscard]] bool spans(Ns time) const { return time >= begin && time <= end; }
  [[nodiscard]] bool keeps(Ns time) const;
  /// Whether an interval has any time in a window.
  [[nodiscard]] bool meets(Ns from, Ns to) const;
  /// Equal for the times from the end of one gap to the end of the next.
  [[nodiscard]] std::size_t stretch_of(Ns time) const { return stretches_[window_at(time)]; }
  /// A count or a length at that time, as the trace has it. It stays 1 or more.
  [[nodiscard]] std::int64_t rescale(Ns time, std::int64_t amount) const;

  struct Place {
    Ns time;
    double factor;  ///< For its weight.
  };
  [[nodiscard]] std::optional<Place> place_sample(Ns time) const;

  [[nodiscard]] bool has_gaps() const { return detailed() < end - begin; }
  [[nodiscard]] Ns detailed() const { return detailed_; }
  /// How much of the run each moment of the trace stands for.
  [[nodiscard]] double stride() const { return stride_; }

  Ns begin;
  Ns end;

 private:
  /// The last that has begun, or else the first.
  [[nodiscard]] std::size_t window_at(Ns time) const;
  [[nodiscard]] Ns length_in_trace(std::size_t window) const { return starts_[window + 1] - starts_[window]; }

  Coverage windows_;
  std::vector<Ns> starts_;  ///< Of each in the trace, and then the trace's end.
  std::vector<std::size_t> stretches_;
  Ns detailed_ = 0;
  double stride_ = 1;
};

}  // namespace culprit::formats
