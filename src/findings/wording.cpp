#include "findings/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace culprit::findings {
namespace {

using trace::ObjectType;

constexpr std::size_t most_listed = 4;

template <class Words>
std::string list(const Words& words) {
  if (words.size() == 1) return fmt::format("{}", words.front());
  return fmt::format("{} and {}", fmt::join(words.begin(), words.end() - 1, ", "), words.back());
}

/// "rank 3", "ranks 0 and 2", "ranks 1 to 7 and 9", "ranks 0, 2, ..., 998", "317 ranks (0, 3, 4, ...)".
std::string name_numbers(std::string_view noun, const std::set<int>& set) {
  const std::vector<int> numbers(set.begin(), set.end());
  if (numbers.size() == 1) return fmt::format("{} {}", noun, numbers.front());
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    if (last == first + 1) --last;
    runs.push_back(last == first ? std::to_string(numbers[first])
                                 : fmt::format("{} to {}", numbers[first], numbers[last]));
  }
  if (runs.size() <= most_listed) return fmt::format("{}s {}", noun, list(runs));
  const auto breaks_stride = [&](int one, int next) { return next - one != numbers[1] - numbers[0]; };
  if (std::ranges::adjacent_find(numbers, breaks_stride) == numbers.end())
    return fmt::format("{}s {}, {}, ..., {}", noun, numbers[0], numbers[1], numbers.back());
  return fmt::format("{} {}s ({}, ...)", numbers.size(), noun, fmt::join(runs.begin(), runs.begin() + 3, ", "));
}

std::string name_threads(std::set<int> numbers) {
  if (numbers.erase(0) == 0) return name_numbers("thread", numbers);
  return numbers.empty() ? "the main thread" : "the main thread and " + name_numbers("thread", numbers);
}

}  // namespace

std::string name_locations(const trace::Trace& trace, const std::vector<trace::LocationId>& locations) {
  if (locations.empty()) return "";
  std::set<int> threads;
  std::set<int> ranks;
  bool is_one_job = true;
  bool has_names = false;
  for (const trace::LocationId id : locations) {
    threads.insert(trace.locations[id].number);
    has_names |= trace.locations[id].is_named;
    ranks.insert(trace.process_of(id).rank);
    is_one_job &= trace.process_of(id).rank >= 0 && trace.process_of(id).job == trace.process_of(locations.front()).job;
  }
  if (trace.processes.size() == 1 && !is_one_job && !has_names) return name_threads(threads);
  const bool are_mains = threads == std::set{0};
  if (is_one_job && locations.size() > 1 && !has_names) {
    if (are_mains) return name_numbers("rank", ranks);
    return fmt::format("{} of {}",
                       threads.size() * ranks.size() == locations.size() ? name_threads(threads)
                                                                         : fmt::format("{} threads", locations.size()),
                       name_numbers("rank", ranks));
  }
  if (locations.size() > 2) return fmt::format("{} {}", locations.size(), are_mains ? "processes" : "threads");
  std::vector<std::string> names;
  names.reserve(locations.size());
  for (const trace::LocationId id : locations) names.push_back(trace.locations[id].name);
  return list(names);
}

std::string name_unit(const trace::Trace& trace, const std::vector<trace::LocationId>& locations) {
  const auto is_rank = [&](trace::LocationId id) { return trace.is_rank(id); };
  return !locations.empty() && std::ranges::all_of(locations, is_rank) ? "rank" : "thread";
}

std::string name_kind(const trace::Trace& trace, const std::vector<trace::LocationId>& locations) {
  const auto is_process = [&](trace::LocationId id) { return trace.locations[id].is_main && !trace.is_rank(id); };
  return locations.size() > 1 && std::ranges::all_of(locations, is_process) ? "process" : name_unit(trace, locations);
}

std::string name_construct(const trace::Trace& trace, trace::ObjectId object,
                           const std::vector<trace::LocationId>& waiters) {
  if (waiters.empty() || !trace.locations[waiters.back()].runs_openmp) return "";
  if (!object) return "parallel";  // The team had yet to be started.
  const trace::Object& named = trace.objects[object];
  const bool is_openmps =
      named.type == ObjectType::barrier || named.type == ObjectType::task || named.type == ObjectType::parallel_region;
  return named.kind == trace::ObjectKind::handoff && is_openmps ? named.name : "";
}

std::string name_object(const trace::Trace& trace, trace::ObjectId object) {
  if (!object) return "";
  const trace::Object& named = trace.objects[object];
  if (named.location || named.type == ObjectType::interpreter_lock || named.type == ObjectType::library_lock ||
      named.type == ObjectType::local)
    return named.name;
  if (named.is_named && named.type == ObjectType::communicator) return named.name;
  const std::string type = name_of(named.type);
  if (named.name == type) return "the " + type;
  if (named.is_named) return fmt::format("the {} {}", type, named.name);
  return (starts_with_any(type, {"a", "e", "o", "O"}) ? "an " : "a ") + type;
}

std::string name_call(const trace::Code& code, trace::StackId stack) {
  if (!stack || !code.function(code.function_of(stack)).is_runtime) return "";
  std::string name = code.name_of(stack);
  // A raw futex says nothing, so the call that the user wrote stands for it.
  if (name == "syscall") {
    if (stack == code.site(stack)) return "a futex";
    while (code.caller(stack) != code.site(stack)) stack = code.caller(stack);
    return code.name_of(stack);
  }
  if (name.ends_with("_chk")) name = name.substr(2, name.size() - 6);
  return name;
}

std::string name_place(const diagnosis::Site& site) {
  if (site.function.ends_with(fmt::format("@{}:{}", base_name(site.file), site.line))) return site.function;
  if (site.line > 0) return fmt::format("{} ({}:{})", site.function, base_name(site.file), site.line);
  return site.within.empty() ? site.function : fmt::format("{} (called from {})", site.function, site.within);
}

}  // namespace culprit::findings
