#include "formats/gpu/hosts.hpp"

#include "base/sort.hpp"
#include "formats/events/track.hpp"

namespace culprit::formats::gpu {

namespace {

/// Old traces are in whole microseconds.
constexpr Ns rounding = microsecond;

}  // namespace

const Nester::Meaning& Nester::meaning_of(RegionId region) {
  if (region.index >= meanings_.size()) meanings_.resize(shard_.catalogue.regions.size());
  std::optional<Meaning>& meaning = meanings_[region.index];
  if (meaning) return *meaning;
  const std::string& name = shard_.catalogue.regions[region].name;
  const auto step = iteration_named(name);
  return meaning.emplace(
      Meaning{api_of(name), step ? std::optional(step->second) : std::nullopt, is_warm_up(name), is_backward(name)});
}

/// The profile has each region under its own name. A stack has what a finding should say: a step without its number,
/// and an operator with the user's line. What the user did not write is a library's, so that it is never the site.
Nester::Context Nester::enter(const Context& outer, RegionId region) {
  const std::uint64_t key = word_of(outer.stack.index, region.index);
  if (const auto known = contexts_.find(key); known != contexts_.end()) return known->second;
  events::Catalogue& catalogue = shard_.catalogue;
  const events::Region given = catalogue.regions[region];
  events::Region shown{given.name, events::Role::user, true, given.file, given.line};
  const std::optional<PythonFrame> frame = python_frame(given.name);
  if (frame) shown = {std::string(frame->function), events::Role::user, true, std::string(frame->file), frame->line};
  const auto step = iteration_named(given.name);
  if (step) shown.name = step->first;
  const bool is_loader = !outer.in_loader && loads_data(given.name);
  const bool is_library =
      outer.in_loader || outer.in_operator || meaning_of(region).api != Api::none || (frame && !frame->is_users);
  shown.role = is_loader ? events::Role::loader : is_library ? events::Role::library : events::Role::user;
  if (is_loader && frame) shown.name = "DataLoader";
  const bool has_own_line = shown.line > 0 && (!frame || frame->is_users);
  if (!has_own_line) {
    const events::Region& source = outer.source ? catalogue.regions[outer.source] : events::Region();
    std::tie(shown.file, shown.line) = std::pair(source.file, source.line);
  }
  const RegionId id = catalogue.intern(shown);
  return contexts_[key] = {catalogue.push(outer.stack, id), has_own_line && !step ? id : outer.source,
                           outer.in_operator || is_operator(given.name), outer.in_loader || is_loader,
                           outer.in_step || step};
}

HostThread Nester::nest(Thread thread) {
  sort_by(thread.ranges, [](const Range& one) { return std::pair(one.begin, -one.end); });
  HostThread host{.name = std::move(thread.name), .is_main = thread.is_main, .begin = thread.ranges.front().begin};
  events::Catalogue& catalogue = shard_.catalogue;
  std::vector<std::pair<const Range*, Context>> open;
  Ns now = host.begin;
  const auto pass_until = [&](Ns time) {
    if (time <= now) return;
    const StackId stack = open.empty() ? events::Catalogue::root : open.back().second.stack;
    if (host.slices.empty() || host.slices.back().stack != stack) host.slices.push_back({now, stack});
    if (!open.empty()) events::add_to(catalogue.sums[open.back().first->region].exclusive, time - now);
    now = time;
  };
  const auto leave_until = [&](Ns time) {
    for (; !open.empty() && open.back().first->end <= time; open.pop_back()) {
      const Range& range = *open.back().first;
      pass_until(range.end);
      events::RegionSums& sums = catalogue.sums[range.region];
      ++sums.calls;
      events::add_to(sums.inclusive, range.end - range.begin);
      if (--sums.open == 0) events::add_to(sums.outermost, range.end - range.begin);
    }
  };
  std::size_t backward = 0;
  std::size_t outermost = 0;
  for (const Range& range : thread.ranges) {
    // A start and a length are rounded apart, so one range may seem to end just after the next has begun.
    leave_until(std::max(range.begin, std::min(range.begin + rounding, range.end - 1)));
    pass_until(range.begin);
    if (open.size() >= events::deepest_nesting) events::refuse_nesting();
    if (!open.empty() && range.end > open.back().first->end) ++shard_.damages[events::Damage::overlap];
    const Context outer = open.empty() ? Context() : open.back().second;
    const Context context = enter(outer, range.region);
    const Meaning& meaning = meaning_of(range.region);
    if (meaning.api != Api::none || range.correlation != 0)
      host.calls.push_back(
          {range.begin, range.end, context.stack, range.correlation, std::max(meaning.api, Api::other)});
    if (meaning.step && !outer.in_step) host.steps.push_back({range.begin, range.end, *meaning.step});
    if (meaning.is_warm_up) host.warm_up_ends.push_back(range.end);
    outermost += open.empty() ? 1 : 0;
    backward += open.empty() && meaning.is_backward ? 1 : 0;
    ++catalogue.sums[range.region].open;
    open.emplace_back(&range, context);
  }
  leave_until(std::numeric_limits<Ns>::max());
  host.slices.push_back({host.end = now, events::Catalogue::root});
  host.is_backward = backward > 0 && host.steps.empty() && is_most_of(2 * backward, outermost);
  return host;
}

}  // namespace culprit::formats::gpu
