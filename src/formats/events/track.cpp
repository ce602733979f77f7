#include "formats/events/track.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/statistics.hpp"

namespace culprit::formats::events {
namespace {

using trace::Action;
using trace::Rest;

constexpr std::size_t most_calls = (std::size_t{1} << 30U) - 1;

const std::array blank_calls = [] {
  std::array<trace::Call, static_cast<std::size_t>(Role::mpi_finalize) + 1> calls;
  for (std::size_t i = 0; i < calls.size(); ++i) calls[i] = call_for(static_cast<Role>(i));
  return calls;
}();

}  // namespace

void refuse_nesting() {
  throw Error(
      fmt::format("calls nest more than {} deep, which is the limit. Check that the tracer writes the end of each.",
                  format_count(deepest_nesting)));
}

Track::Track(Shard& shard, LocationId id, bool gaps_are_idle)
    : shard(shard),
      own_events(shard.by_location.emplace_back()),
      catalogue_(shard.catalogue),
      is_profile_only_(shard.layout.locations[id].is_profile_only) {
  own_events.summary.id = id;
  frames_.push_back({{}, Catalogue::root, 0, 0, gaps_are_idle && !is_profile_only_ ? Role::idle : Role::user});
}

Ns Track::step_back(Ns time) {
  if (std::exchange(own_events.summary.has_events, true)) {
    ++shard.damages[Damage::backward_time];
    return now_;
  }
  own_events.summary.begin = changed_ = now_ = time;
  own_events.timeline.slices.push_back({now_, shown_ = Catalogue::root});
  show_top();
  return now_;
}

std::string_view Track::call_name() const {
  return in_call() && owner_ > 0 ? std::string_view(catalogue_.regions[frames_[owner_].region].name) : "";
}

void Track::enter(Ns time, RegionId region, StackId stack) {
  advance(time);
  if (frames_.size() > deepest_nesting) [[unlikely]]
    refuse_nesting();
  RegionSums& sums = catalogue_.sums[region];
  ++sums.calls;
  ++sums.open;
  frames_.back().self += now_ - std::exchange(changed_, now_);
  const Role role = is_profile_only_ ? Role::user : sums.role;
  if (in_call() && (is_work(role) || call_role() == Role::idle)) close_call(now_);
  frames_.push_back({region, stack ? stack : catalogue_.push(frames_.back().stack, region), now_, 0, role});
  if (is_work(role)) {
    show_top();
  } else if (!in_call()) {
    open_call(frames_.size() - 1, false);
  }
}

void Track::leave(Ns time, RegionId region) {
  advance(time);
  RegionSums& sums = catalogue_.sums[region];
  if (sums.open == 0) {
    ++shard.damages[Damage::stray_end];
    return;
  }
  frames_.back().self += now_ - std::exchange(changed_, now_);
  std::size_t index = frames_.size() - 1;
  while (frames_[index].region != region) --index;
  if (in_call() && index <= owner_) close_call(now_);
  idle_before_ = no_call;
  add_to(sums.inclusive, now_ - frames_[index].begin);
  add_to(sums.exclusive, frames_[index].self);
  if (--sums.open == 0) add_to(sums.outermost, now_ - frames_[index].begin);
  if (index + 1 == frames_.size()) [[likely]] {
    frames_.pop_back();
  } else {
    ++shard.damages[Damage::overlap];
    frames_.erase(frames_.begin() + static_cast<std::ptrdiff_t>(index));
    for (const std::size_t last = std::min<std::size_t>(frames_.size(), deepest_path); index < last; ++index)
      frames_[index].stack = catalogue_.push(frames_[index - 1].stack, frames_[index].region);
  }
  if (!in_call()) show_top();
}

void Track::show_top() {
  const Frame& top = frames_.back();
  if (!is_work(top.role)) return open_call(frames_.size() - 1, true);
  if (top.stack != shown_) own_events.timeline.slices.push_back({now_, shown_ = top.stack});
}

void Track::open_call(std::size_t owner, bool is_resumed) {
  owner_ = owner;
  call_ = blank_calls[static_cast<std::size_t>(frames_[owner].role)];
  call_.stack = frames_[owner].stack;
  call_.count = is_resumed ? 0 : 1;
  call_begin_ = now_;
  call_bytes_ = 0;
}

void Track::close_call(Ns end) {
  const Role role = frames_[std::exchange(owner_, none)].role;
  if (role == Role::idle && end == call_begin_ && !call_.object) return;
  if (role == Role::mpi_init) own_events.summary.init_end = end;
  if (role == Role::mpi_finalize && own_events.summary.finalize_call == no_call) {
    own_events.summary.finalize_begin = call_begin_;
    own_events.summary.finalize_call = call_index();
  }
  add_row(call_begin_, end, call_, call_bytes_);
  if (role == Role::idle) idle_before_ = call_index() - 1;
}

void Track::add_row(Ns begin, Ns end, const trace::Call& call, std::uint64_t bytes) {
  if (call_index() >= most_calls) [[unlikely]]
    throw Error(fmt::format("one location has more than {} calls, which is the limit. Trace a shorter run.",
                            format_count(most_calls)));
  own_events.timeline.calls.rows.push_back(
      {begin, end, own_events.shape_of(call), static_cast<std::uint32_t>(std::min<std::uint64_t>(bytes, ~0U))});
}

std::uint32_t Track::mark(Action action, ObjectId object, trace::Paradigm paradigm, std::uint64_t bytes) {
  if (!in_call()) {
    add_row(now_, now_, {.action = action, .object = object, .stack = stack(), .paradigm = paradigm}, bytes);
    return call_index() - 1;
  }
  call_bytes_ += bytes;
  if (call_.action >= Action::sleep && call_.action <= Action::idle) {
    if (!call_.object) call_.object = object;
    if (call_.action == Action::idle) call_.rest = Rest::fixed;
    return call_index();
  }
  if (action < call_.action) {
    call_.action = action;
    call_.object = object;
  }
  if (call_role() < Role::mpi_init && call_role() != Role::fixed) call_.rest = Rest::usual;
  return call_index();
}

std::uint32_t Track::mark_stretch(trace::Call call) {
  if (in_call()) return mark(call.action, call.object, call.paradigm);
  const Column<trace::CallRow>& rows = own_events.timeline.calls.rows;
  if (!call.stack) call.stack = stack();
  add_row(rows.empty() ? changed_ : std::max(changed_, rows.back().end), now_, call, 0);
  return call_index() - 1;
}

void Track::split(Ns end) {
  if (!in_call()) return;
  const std::size_t owner = owner_;
  close_call(std::clamp(end, call_begin_, now_));
  open_call(owner, true);
}

void Track::sample(Ns time, StackId stack) {
  advance(time);
  // Samples only divide the time outside calls, so their period does not matter.
  if (!in_call()) own_events.timeline.samples.push_back({now_, millisecond, stack});
}

/// The profile of the functions that are only known from call paths.
void Track::count_samples() {
  const trace::Timeline& timeline = own_events.timeline;
  std::map<StackId, Ns> times;
  Ns outside = now_ - own_events.summary.begin;
  for (const trace::Sample& sample : timeline.samples) ++times[sample.stack];
  for (const trace::CallRow& row : timeline.calls.rows) outside -= row.end - row.begin;
  for (auto& [stack, time] : times) {
    time = portion(outside, time, std::ssize(timeline.samples));
    RegionSums& leaf = catalogue_.sums[catalogue_.paths[stack].region];
    if (leaf.calls == 0) add_to(leaf.exclusive, time);
  }
  for (const trace::CallRow& row : timeline.calls.rows)
    times[timeline.calls.shapes[row.shape].stack] += row.end - row.begin;
  std::map<RegionId, Ns> inclusive;
  for (const auto& [stack, time] : times) {
    std::map<RegionId, Ns> once;
    for (StackId at = stack; at; at = catalogue_.paths[at].caller) once[catalogue_.paths[at].region] = time;
    add_all(inclusive, once);
  }
  for (const auto& [region, time] : inclusive) {
    RegionSums& sums = catalogue_.sums[region];
    if (sums.calls > 0) continue;
    add_to(sums.inclusive, time);
    add_to(sums.outermost, time);
  }
}

void Track::finish() {
  Summary& summary = own_events.summary;
  if (!summary.has_events) return;
  if (in_call()) close_call(now_);
  shard.damages[Damage::unclosed] += std::ssize(frames_) - 1;
  for (std::size_t i = 1; i < frames_.size(); ++i) catalogue_.sums[frames_[i].region].open = 0;
  summary.end = now_;
  trace::Timeline& timeline = own_events.timeline;
  summary.has_samples = !timeline.samples.empty();
  summary.runs_openmp = timeline.calls.has(trace::Paradigm::openmp);
  if (summary.has_samples) {
    count_samples();
    timeline.slices = {};
  }
  own_events.shape_numbers = {};
}

}  // namespace culprit::formats::events
