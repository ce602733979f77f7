#include "analysis/causes/sections.hpp"

#include <optional>
#include <set>

namespace culprit::analysis {
namespace {

std::vector<const trace::Frame*> user_frames(const trace::Code& code, StackId stack) {
  std::vector<const trace::Frame*> frames;
  for (StackId at = code.site(stack); at; at = code.user_caller(at)) frames.insert(frames.begin(), &code.frame(at));
  return frames;
}

}  // namespace

LockSections::LockSections(const trace::Code& code, const Lane& lane, const std::vector<std::size_t>& calls_on_lock)
    : code_(code), lane_(lane) {
  std::set<StackId> acquires;
  std::set<StackId> releases;
  std::optional<Call> before;
  for (const std::size_t i : calls_on_lock) {
    const Call& call = lane.timeline.calls[i];
    (call.action == Action::acquire ? acquires : releases).insert(call.stack);
    // A lock made of a futex or a condition is taken unseen while it is free, at some time since its last use.
    if (call.action == Action::release && !call.folded && !call.failed && (!before || !before->folded))
      recorded_.emplace_back(before ? before->end : lane.location.begin, call.begin);
    before = call;
  }
  for (const StackId acquire : acquires) add_section(acquire, {releases.begin(), releases.end()});
  if (!releases.empty()) return;
  // Such a lock is seen only when it is waited for. The holder has it throughout each wait.
  recorded_.emplace_back(lane.location.begin, lane.location.end);
  for (const StackId acquire : acquires) add_open_section(acquire);
}

/// A library releases its lock before it returns. The program may hold its own for all that follows the taking.
void LockSections::add_open_section(StackId acquire) {
  const bool is_in_library = acquire && !code_.function(code_.function_of(acquire)).module.empty();
  for (const trace::Frame* frame : user_frames(code_, acquire) | std::views::reverse) {
    if (is_in_library) return sections_.push_back({frame->function, {frame->line, 0}, {frame->line, frame->column}});
    sections_.push_back({frame->function, {frame->line, frame->column + 1}, {std::numeric_limits<int>::max(), 0}});
  }
}

/// A section runs from a taking to the next release in the innermost function that leads to both.
void LockSections::add_section(StackId acquire, const std::vector<StackId>& releases) {
  const auto taking = user_frames(code_, acquire);
  std::optional<Section> best;
  std::size_t best_depth = 0;
  for (const StackId release : releases) {
    const auto giving = user_frames(code_, release);
    if (taking.empty() || giving.empty()) continue;
    const auto [a, b] = std::mismatch(taking.begin(), taking.end() - 1, giving.begin(), giving.end() - 1);
    if ((*a)->function != (*b)->function || (*b)->position() < (*a)->position()) continue;
    const auto depth = static_cast<std::size_t>(a - taking.begin());
    if (best && (depth < best_depth || (depth == best_depth && (*b)->position() >= best->last))) continue;
    best = Section{(*a)->function, (*a)->position(), (*b)->position()};
    best_depth = depth;
  }
  if (best) sections_.push_back(*best);
}

bool LockSections::is_inside(StackId stack) {
  const auto [entry, is_new] = known_.try_emplace(stack);
  if (!is_new) return entry->second;
  for (const trace::Frame* frame : user_frames(code_, stack)) {
    entry->second |= std::ranges::any_of(sections_, [&](const Section& section) {
      return section.function == frame->function && frame->position() >= section.first &&
             frame->position() <= section.last;
    });
  }
  return entry->second;
}

std::vector<std::pair<Ns, Ns>> LockSections::within(Ns from, Ns to) const {
  std::vector<std::pair<Ns, Ns>> parts;
  for (auto hold = std::ranges::upper_bound(recorded_, from, {}, &std::pair<Ns, Ns>::second);
       hold != recorded_.end() && hold->first < to; ++hold) {
    parts.emplace_back(std::max(hold->first, from), std::min(hold->second, to));
  }
  return parts;
}

void LockSections::add_by_position(Ns from, Ns to, Tally& tally) {
  Tally all;
  add_interval(lane_, from, to, &all);
  for (const auto& [item, value] : all) {
    if (!item.stack || !is_inside(item.stack)) continue;
    const bool is_work = item.is_sample && item.activity == Activity::user;
    // Only a part of the interval was under the lock, so here the samples also give the amount.
    if (is_work) tally[{Activity::user}] += value;
    if (is_work || item.activity == Activity::io || item.activity == Activity::sleep) tally[item] += value;
  }
}

}  // namespace culprit::analysis
