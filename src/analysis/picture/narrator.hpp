#pragma once

// One lane from start to end, as consecutive stretches.

#include "analysis/accounting/segments.hpp"
#include "analysis/picture/sketch.hpp"

namespace culprit::analysis {

/// Calls `tell(until, doing, peer)` for each stretch, which begins where the one before it ended. Some are empty.
template <class Tell>
class Narrator {
 public:
  Narrator(const Lane& lane, Tell tell) : lane_(lane), tell_(std::move(tell)) {}

  void run() {
    tell_slot_waits(lane_.location.begin);
    tell_(lane_.location.begin, Doing(), LocationId());
    for (std::size_t i = 0;; ++i) {
      lane_.timeline.slices.empty() ? tell_samples(i) : tell_slices(lane_.gap_end(i));
      if (i == lane_.rows.size()) break;
      tell_call(i);
    }
    tell_slot_waits(std::numeric_limits<Ns>::max());
  }

 private:
  /// Less of a stretch than this is left out, or every stretch would be three.
  static constexpr double least_share = 0.1;

  static Doing doing(Shade activity, StackId stack) { return {.activity = activity, .stack = stack}; }

  void tell_wait(bool is_folded) {
    const Wait& wait = lane_.waits[wait_++];
    tell_(wait.until, Doing{wait.is_idle ? Shade::idle : Shade::wait, wait.kind, is_folded, wait.stack}, wait.peer);
  }

  /// Those before a location's start and after its end.
  void tell_slot_waits(Ns before) {
    while (wait_ < lane_.waits.size() && lane_.waits[wait_].call == no_call && lane_.waits[wait_].begin < before) {
      tell_(lane_.waits[wait_].begin, Doing(), LocationId());
      tell_wait(false);
    }
  }

  void tell_slices(Ns end) {
    const Column<trace::Slice>& slices = lane_.timeline.slices;
    for (;; ++slice_) {
      const Ns until = slice_ < slices.size() ? std::min(Ns{slices[slice_].time}, end) : end;
      tell_(until, doing(Shade::work, slice_ > 0 ? slices[slice_ - 1].stack : StackId()), LocationId());
      if (until == end) return;
    }
  }

  /// Each sample stands for the time since the one before it, and the last also for what is left.
  void tell_samples(std::size_t gap) {
    const Column<trace::Sample>& samples = lane_.timeline.samples;
    const Ns begin = lane_.gap_begin(gap);
    const Ns end = lane_.gap_end(gap);
    const GapTime span = gap_time(lane_, begin, end);
    const auto notable = [&](Ns time) { return ratio(time, end - begin) < least_share ? 0 : ratio(time, end - begin); };
    const double blocked = notable(span.blocked);
    const double no_core = notable(end - begin - span.cpu() - span.blocked);
    const auto is_inside = [&] { return sample_ < samples.size() && samples[sample_].time < end; };
    for (Ns now = begin; now < end;) {
      Doing work = doing(Shade::work, {});
      Ns until = end;
      while (is_inside()) {
        const trace::Sample& sample = samples[sample_++];
        if (sample.time < begin || sample.kind == trace::SampleKind::faults) continue;
        const bool is_work = sample.kind == trace::SampleKind::work || sample.kind == trace::SampleKind::kernel;
        work = doing(is_work ? Shade::work : Shade::overhead, sample.stack);
        if (is_inside()) until = std::max(sample.time, now);
        break;
      }
      tell_(now + scaled(until - now, no_core), doing(Shade::no_core, {}), LocationId());
      tell_(now + scaled(until - now, no_core + blocked), doing(Shade::blocking, {}), LocationId());
      tell_(now = until, work, LocationId());
    }
  }

  void tell_call(std::size_t i) {
    const Call& call = lane_.calls.shape(i);
    const Ns begin = lane_.rows[i].begin;
    const Ns end = lane_.rows[i].end;
    const bool waits = wait_ < lane_.waits.size() && lane_.waits[wait_].call == i;
    const Ns ready = waits ? lane_.waits[wait_].until : begin;
    if (waits) tell_wait(call.folded);
    const CallTime time = call_time(lane_, i, ready, begin, end);
    const Ns resumed = end - time.on_core - time.off_core - time.measuring;
    if (ratio(resumed - ready, end - begin) >= least_share)
      tell_(resumed, doing(Shade::no_core, call.stack), LocationId());
    Shade activity = Shade::overhead;
    if (is_busy(time.activity)) activity = time.activity == Activity::user ? Shade::work : Shade::blocking;
    tell_(end, Doing{activity, WaitKind::idle, call.folded, call.stack}, LocationId());
  }

  const Lane& lane_;
  Tell tell_;
  std::size_t wait_ = 0, slice_ = 0, sample_ = 0;
};

}  // namespace culprit::analysis
