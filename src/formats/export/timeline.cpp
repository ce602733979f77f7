#include "formats/export/timeline.hpp"

namespace culprit::formats::exports {
namespace {

using trace::Action;
using trace::Call;
using trace::StackId;
using Kind = Moment::Kind;

/// A sample stands for a later stretch that has none only within this time.
constexpr Ns longest_echo = 20 * millisecond;

Category category_of(const Call& call) {
  if (call.action == Action::io) return Category::io;
  return call.paradigm == trace::Paradigm::mpi      ? Category::mpi
         : call.paradigm == trace::Paradigm::openmp ? Category::openmp
                                                    : Category::threads;
}

class Gaps {
 public:
  Gaps(const trace::Trace& trace, const trace::Timeline& timeline, const VisitStretch& visit)
      : code_(trace.code), timeline_(timeline), visit_(visit) {}

  /// `next` is the stack of the call that follows.
  void fill(Ns from, Ns to, StackId next) {
    if (timeline_.slices.empty()) return fill_by_samples(from, to, next);
    for (; slice_ != timeline_.slices.end() && slice_->time <= to; ++slice_) {
      if (slice_->time >= from && stack_) visit_(from, slice_->time, stack_, nullptr);
      from = std::max(from, Ns{slice_->time});
      stack_ = slice_->stack;
    }
    if (from < to || !next) visit_(from, to, stack_, nullptr);
  }

 private:
  void fill_by_samples(Ns from, Ns to, StackId next) {
    for (; sample_ != timeline_.samples.end() && sample_->time < to; ++sample_) {
      if (sample_->kind == trace::SampleKind::faults || sample_->time < from) continue;
      visit_(std::exchange(from, sample_->time), sample_->time, stack_ = sample_->stack, nullptr);
      sampled_ = from;
    }
    if (from < to)
      visit_(from, to, stack_ && from - sampled_ <= longest_echo ? stack_ : code_.user_caller(next), nullptr);
  }

  const trace::Code& code_;
  const trace::Timeline& timeline_;
  const VisitStretch& visit_;
  const trace::Slice* slice_ = timeline_.slices.begin();
  const trace::Sample* sample_ = timeline_.samples.begin();
  StackId stack_;
  Ns sampled_ = 0;
};

void add_locks(const trace::Calls& calls, const Column<trace::StatedWait>& waits, Column<Moment>& moments) {
  const trace::StatedWait* wait = waits.begin();
  for (const Call& call : calls.all()) {
    if (call.action > Action::release || !call.object || call.failed) continue;
    while (wait != waits.end() && wait->until <= call.begin) ++wait;
    const Ns taken =
        wait != waits.end() && wait->begin == call.begin && wait->until <= call.end ? wait->until : call.end;
    moments.push_back(call.action == Action::acquire ? Moment{taken, Kind::acquire, {}, call.object.index}
                                                     : Moment{call.begin, Kind::release, {}, call.object.index});
  }
}

}  // namespace

void for_each_stretch(const trace::Trace& trace, LocationId id, const VisitStretch& visit) {
  const trace::Timeline& timeline = trace.timelines[id];
  const trace::Location& location = trace.locations[id];
  Gaps gaps(trace, timeline, visit);
  if (location.is_profile_only && !timeline.slices.empty())
    return gaps.fill(timeline.slices.front().time, timeline.slices.back().time, {});
  Ns now = location.begin;
  for (const Call& call : timeline.calls.all()) {
    if (call.end <= std::max(call.begin, now)) continue;
    gaps.fill(now, std::max(call.begin, now), call.stack);
    visit(std::max(call.begin, now), call.end, call.stack, &call);
    now = call.end;
  }
  gaps.fill(now, std::max(location.end, now), {});
}

ExportTimeline::ExportTimeline(const trace::Trace& trace, const WaitLists& waits)
    : trace(trace), waits_(waits), moments_(trace.locations.size()) {
  for (std::size_t i = 0; i < trace.message_list.size(); ++i) {
    const trace::Message& message = trace.message_list[i];
    if (!message.sender || !message.receiver || trace.process_of(message.sender).rank < 0 ||
        trace.process_of(message.receiver).rank < 0)
      continue;
    moments_[message.sender].push_back({message.sent, Kind::send, {}, i});
    moments_[message.receiver].push_back({message.received, Kind::receive, {}, i});
  }
  std::uint64_t released = 0;
  for (const LocationId id : trace.locations.ids()) {
    add_locks(trace.timelines[id].calls, waits[id], moments_[id]);
    for (const trace::StatedWait& wait : waits[id]) {
      const bool has_peer = wait.peer && wait.peer != id;
      moments_[id].push_back({wait.until, Kind::waits, wait.kind, has_peer ? ++released : 0});
      if (has_peer) moments_[wait.peer].push_back({wait.until, Kind::releases, wait.kind, released});
    }
  }
  for (Column<Moment>& moments : moments_)
    std::ranges::sort(moments, {}, [](const Moment& one) { return std::tuple(one.time, one.kind, one.id); });
}

/// With no stack, it is a stand-in for a wait outside any call.
std::uint32_t ExportTimeline::region_of(StackId stack, Category category) {
  const trace::Code& code = trace.code;
  // A sampled function has a frame for each of its lines.
  const bool by_frame = trace.is_instrumented && stack;
  const auto [entry, is_new] = numbers_.try_emplace(
      {by_frame ? code.frame_id(stack).index : code.function_of(stack).index, category}, regions.size());
  if (!is_new) return entry->second;
  Region& region = regions.emplace_back(Region{stack ? code.name_of(stack) : "(waiting)", category});
  if (stack && !code.frame(stack).region.empty()) region.name = code.frame(stack).region;
  if (stack)
    std::tie(region.file, region.line) = std::pair(code.frame(stack).file, by_frame ? code.frame(stack).line : 0);
  return entry->second;
}

/// The user's frames, and the innermost one whatever it is.
void ExportTimeline::list_regions(StackId stack, const Call* call, bool waits, Category plain,
                                  std::vector<std::uint32_t>& path) {
  const trace::Code& code = trace.code;
  path.clear();
  const bool is_runtime = stack && code.function(code.function_of(stack)).is_runtime;
  if (call != nullptr && (is_runtime || waits))
    path.push_back(region_of(is_runtime ? stack : StackId(), category_of(*call)));
  for (StackId at = path.empty() || !is_runtime ? stack : code.user_caller(stack); at && at != trace.outside;
       at = plain == Category::device ? code.caller(at) : code.user_caller(at)) {
    path.push_back(region_of(at, plain));
  }
  std::ranges::reverse(path);
}

void ExportTimeline::tell(LocationId id, const std::function<void(const Moment&)>& listen) {
  const trace::Location& location = trace.locations[id];
  const Moment* moment = moments_[id].begin();
  const trace::StatedWait* wait = waits_[id].begin();
  std::vector<std::uint32_t> open;
  std::vector<std::uint32_t> path;
  Ns now = 0;
  const auto add = [&](Ns begin, Ns end, StackId stack, const Call* call) {
    for (; moment != moments_[id].end() && std::pair(moment->time, moment->kind) < std::pair(begin, Kind::send);
         ++moment)
      listen(*moment);
    while (wait != waits_[id].end() && wait->until <= begin) ++wait;
    list_regions(stack, call, wait != waits_[id].end() && wait->begin < end,
                 location.is_profile_only ? Category::device : Category::user, path);
    std::size_t common = std::ranges::mismatch(open, path).in1 - open.begin();
    const bool is_new_call =
        call != nullptr && common > 0 && common == path.size() && regions[path.back()].category > Category::device;
    if (is_new_call) --common;
    for (; open.size() > common; open.pop_back()) listen({begin, Kind::leave, {}, open.back()});
    while (open.size() < path.size()) listen({begin, Kind::enter, {}, open.emplace_back(path[open.size()])});
    now = end;
  };
  // A team's slot counts as waiting before its thread begins and after it ends, when there is no call to show.
  const Call empty_slot;
  if (wait != waits_[id].end() && wait->until <= location.begin) {
    add(wait->begin, wait->until, {}, &empty_slot);
    add(now, now, {}, nullptr);
  }
  for_each_stretch(trace, id, add);
  if (!waits_[id].empty() && waits_[id].back().begin >= location.end)
    add(waits_[id].back().begin, waits_[id].back().until, {}, &empty_slot);
  add(now, now, {}, nullptr);
  for (; moment != moments_[id].end(); ++moment) listen(*moment);
}

}  // namespace culprit::formats::exports
