#pragma once

// Turns one location's entries and exits into calls, slices and a profile. A call is a stretch in a runtime's region:
// other such regions within it are part of it, and the user's code within it suspends it.

#include "formats/events/shard.hpp"

namespace culprit::formats::events {

inline constexpr std::size_t deepest_nesting = 100'000;
[[noreturn]] void refuse_nesting();

class Track {
 public:
  /// Adds a strand to the shard. Only one track may be open at a time.
  Track(Shard& shard, LocationId id, bool gaps_are_idle = false);

  Shard& shard;
  LocationEvents& own_events;

  /// Every event passes through this. It returns the time that the event is taken to have.
  Ns advance(Ns time) {
    if (time < now_) [[unlikely]]
      return step_back(time);
    return now_ = time;
  }
  [[nodiscard]] Ns now() const { return now_; }

  /// `stack` is given where the trace has its own call paths.
  void enter(Ns time, RegionId region, StackId stack = {});
  /// Ends the innermost call of the region, wherever in the stack that is.
  void leave(Ns time, RegionId region);
  void sample(Ns time, StackId stack);
  void finish();

  [[nodiscard]] bool in_call() const { return owner_ != none; }
  [[nodiscard]] Role call_role() const { return in_call() ? frames_[owner_].role : Role::user; }
  /// Whether leaving this region would end the open call for good.
  [[nodiscard]] bool ends_call(RegionId region) const {
    return owner_ + 1 == frames_.size() && frames_.back().region == region;
  }
  /// Of the region around the open call.
  [[nodiscard]] Role outer_role() const { return in_call() && owner_ > 0 ? frames_[owner_ - 1].role : Role::user; }
  [[nodiscard]] StackId stack() const { return frames_.back().stack; }
  [[nodiscard]] std::string_view call_name() const;
  /// The open call. Its times are not set.
  trace::Call& call() { return call_; }
  [[nodiscard]] std::uint32_t call_index() const {
    return static_cast<std::uint32_t>(own_events.timeline.calls.rows.size());
  }
  [[nodiscard]] const trace::Location& location() const { return shard.layout.locations[own_events.summary.id]; }

  /// Says what the open call does, and returns its index. Outside a call it makes one that takes no time.
  std::uint32_t mark(trace::Action action, ObjectId object, trace::Paradigm paradigm, std::uint64_t bytes = 0);
  /// The same, but outside a call it makes one of the time since the last entry, exit or call.
  std::uint32_t mark_stretch(trace::Call call);
  /// Ends the open call at `end`, and starts another in the same region now.
  void split(Ns end);
  /// The last call, if it was idle and nothing has ended since.
  [[nodiscard]] std::uint32_t idle_before() const { return idle_before_; }

 private:
  static constexpr std::size_t none = ~std::size_t{0};

  struct Frame {
    RegionId region;
    StackId stack;
    Ns begin = 0;
    Ns self = 0;
    Role role = Role::user;
  };

  Ns step_back(Ns time);
  void open_call(std::size_t owner, bool is_resumed);
  void close_call(Ns end);
  void show_top();
  void add_row(Ns begin, Ns end, const trace::Call& call, std::uint64_t bytes);
  void count_samples();

  Catalogue& catalogue_;
  std::vector<Frame> frames_;
  Ns now_ = std::numeric_limits<Ns>::max();
  Ns changed_ = 0;  ///< The last entry or exit.
  StackId shown_;   ///< By the last slice.
  std::size_t owner_ = none;
  trace::Call call_;
  Ns call_begin_ = 0;
  std::uint64_t call_bytes_ = 0;
  std::uint32_t idle_before_ = no_call;
  bool is_profile_only_;
};

}  // namespace culprit::formats::events
