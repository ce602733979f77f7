#include "findings/hang.hpp"

#include <fmt/format.h>

#include <cctype>

#include "findings/wording.hpp"

namespace culprit::findings {
namespace {

using analysis::Stuck;
using trace::LocationId;
using trace::ObjectKind;
using trace::Trace;

constexpr std::size_t most_stuck_groups = 8;

/// Locations that wait at one place for one thing.
struct StuckGroup {
  const Stuck* first = nullptr;
  std::vector<LocationId> locations;
  std::set<LocationId> on;
  Ns since = 0;
  Ns shortest = std::numeric_limits<Ns>::max();
};

bool is_message(const trace::Object& object) {
  return object.kind == ObjectKind::handoff &&
         (object.wait == trace::WaitKind::late_sender || object.wait == trace::WaitKind::late_receiver);
}

/// The slot `waits-on` of knowledge/vocabulary.clp.
const char* awaited_kind(const trace::Object& object) {
  if (is_message(object)) return "rank";
  if (object.kind == ObjectKind::lock) return "lock";
  if (object.kind == ObjectKind::end) return "end";
  if (object.kind == ObjectKind::barrier || object.wait == trace::WaitKind::barrier) return "barrier";
  return object.type == trace::ObjectType::pipe ? "pipe" : "wake-up";
}

/// In the order of their first members. A few ranks are kept apart by whom they wait for, and many are not.
std::vector<StuckGroup> group_stuck(const Trace& trace, const std::vector<Stuck>& stuck) {
  std::map<std::tuple<bool, trace::StackId, trace::ObjectId, LocationId>, std::size_t> numbers;
  std::vector<StuckGroup> groups;
  for (const Stuck& one : stuck) {
    const bool is_one_of_many = trace.objects[one.object].kind == ObjectKind::handoff;
    const bool stands_apart = is_one_of_many && stuck.size() <= most_stuck_groups / 2 && !one.on.empty();
    const auto [entry, is_new] =
        numbers.try_emplace({one.in_cycle, one.stack, is_one_of_many ? trace::ObjectId() : one.object,
                             stands_apart ? one.on.front() : LocationId()},
                            groups.size());
    if (is_new) groups.push_back({.first = &one});
    StuckGroup& group = groups[entry->second];
    group.locations.push_back(one.location);
    group.on.insert(one.on.begin(), one.on.end());
    group.since = std::max(group.since, one.since);
    group.shortest = std::min(group.shortest, one.until - one.since);
  }
  return groups;
}

bool have_ended(const Trace& trace, const StuckGroup& group) {
  return !group.on.empty() && std::ranges::all_of(group.on, [&](LocationId id) {
    return !trace.locations[id].cut && trace.locations[id].end < group.first->until - group.shortest / 2;
  });
}

bool waits_for_itself(const StuckGroup& group) {
  return group.locations.size() == 1 && group.on == std::set{group.locations.front()};
}

std::string name_awaited(const Trace& trace, const StuckGroup& group) {
  const trace::Object& object = trace.objects[group.first->object];
  if (is_message(object) && !group.on.empty()) return name_locations(trace, {group.on.begin(), group.on.end()});
  // An OpenMP barrier is named after its loop's schedule.
  if (object.wait == trace::WaitKind::barrier) return "the rest of the team";
  return name_object(trace, group.first->object);
}

/// ", which thread 2 holds and took at audit (bank.c:6)", or as much of that as is known.
std::string name_others(const Trace& trace, const StuckGroup& group) {
  const std::string_view kind = awaited_kind(trace.objects[group.first->object]);
  const bool are_over = have_ended(trace, group);
  const bool is_one = group.on.size() == 1;
  if (group.on.empty() || kind == "end") return "";
  if (kind == "rank") return are_over ? ", which has ended" : "";
  const std::string others = name_locations(trace, {group.on.begin(), group.on.end()});
  if (kind == "lock") {
    const std::string place = name_place(trace.code.describe(group.first->taken_at));
    const std::string taking = place.empty() ? "" : " and took at " + place;
    if (waits_for_itself(group)) return ", which it already holds" + taking;
    return fmt::format(", which {} {}{}{}", others, is_one ? "holds" : "hold", taking,
                       are_over ? ". It ended without releasing it" : "");
  }
  if (!group.first->is_hung) return "";
  return fmt::format(". That is up to {}, which {}", others,
                     are_over ? (is_one ? "has ended" : "have ended") : "cannot go on");
}

std::vector<int> indices_of(const auto& locations) {
  std::vector<int> indices;
  indices.reserve(locations.size());
  for (const LocationId id : locations) indices.push_back(static_cast<int>(id.index));
  return indices;
}

diagnosis::StuckWait describe_wait(const Trace& trace, const StuckGroup& group) {
  const Stuck& first = *group.first;
  diagnosis::StuckWait wait{
      .locations = indices_of(group.locations),
      .call = name_call(trace.code, first.stack),
      .site = trace.code.describe(first.stack),
      .object = trace.objects[first.object].name,
      .waits_for = indices_of(group.on),
      .taken_at = trace.code.describe(first.taken_at),
      .seconds = to_seconds(trace.run_time(group.since + group.shortest) - trace.run_time(group.since)),
      .in_cycle = first.in_cycle};
  const std::string place = name_place(wait.site);
  wait.text = fmt::format("{} had been waiting {}{}{} for {}{}.", name_locations(trace, group.locations),
                          format_seconds(wait.seconds), wait.call.empty() ? "" : " in " + wait.call,
                          place.empty() ? "" : " at " + place, name_awaited(trace, group), name_others(trace, group));
  wait.text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(wait.text.front())));
  return wait;
}

rules::Fact stuck_fact(const Trace& trace, const StuckGroup& group, const diagnosis::StuckWait& wait,
                       std::size_t order) {
  const trace::Object& object = trace.objects[group.first->object];
  const bool is_lock = object.kind == ObjectKind::lock;
  return {{{"who", name_locations(trace, group.locations)},
           {"how-many", static_cast<double>(group.locations.size())},
           {"call", wait.call},
           {"place", name_place(wait.site)},
           {"object", name_awaited(trace, group)},
           {"waits-on", awaited_kind(object)},
           {"unit", is_message(object) ? "rank" : "thread"},
           {"holder", is_lock ? name_locations(trace, {group.on.begin(), group.on.end()}) : ""},
           {"for-itself", waits_for_itself(group) ? 1.0 : 0.0},
           {"others-ended", have_ended(trace, group) ? 1.0 : 0.0},
           {"seconds", wait.seconds},
           {"in-cycle", wait.in_cycle ? 1.0 : 0.0},
           {"is-hung", group.first->is_hung ? 1.0 : 0.0},
           {"sentence", wait.text},
           {"order", static_cast<double>(order)}}};
}

}  // namespace

std::optional<diagnosis::Hang> add_stuck(rules::Engine& engine, const Trace& trace, const std::vector<Stuck>& stuck) {
  diagnosis::Hang hang{.kind = std::ranges::any_of(stuck, &Stuck::in_cycle) ? "deadlock" : "stuck"};
  for (const StuckGroup& group : group_stuck(trace, stuck)) {
    hang.from_s = std::max(hang.from_s, to_seconds(trace.run_time(group.since)));
    hang.waits.push_back(describe_wait(trace, group));
    if (hang.waits.size() <= most_stuck_groups)
      engine.add("stuck", stuck_fact(trace, group, hang.waits.back(), hang.waits.size()));
  }
  if (std::ranges::none_of(stuck, &Stuck::is_hung)) return std::nullopt;
  return hang;
}

void word_hang(const rules::Engine& engine, diagnosis::Hang& hang) {
  for (const rules::Fact& fact : engine.facts("hang")) {
    hang.summary = fact.text("summary");
    hang.advice = fact.text("advice");
  }
}

}  // namespace culprit::findings
