#include "solver/wording.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace culprit::solver {
namespace {

constexpr std::size_t most_listed = 4;

template <class Words>
std::string list(const Words& words) {
  if (words.size() == 1) return fmt::format("{}", words.front());
  return fmt::format("{} and {}", fmt::join(words.begin(), words.end() - 1, ", "), words.back());
}

}  // namespace

std::string name_locations(const trace::Trace& trace, const std::vector<trace::LocationId>& locations) {
  if (locations.empty()) return "";
  std::vector<std::string> others;
  std::vector<int> numbers;
  bool are_processes = true;
  for (const trace::LocationId id : locations) {
    const trace::Location& location = trace.locations[id];
    are_processes &= location.is_main;
    if (location.is_main || trace.processes.size() > 1) {
      others.push_back(location.name);
    } else {
      numbers.push_back(std::stoi(location.name.substr(location.name.find(' '))));
    }
  }
  std::ranges::sort(numbers);
  const bool is_range = numbers.size() > 2 && numbers.back() - numbers.front() + 1 == std::ssize(numbers);
  if (others.size() > 2 || (numbers.size() > most_listed && !is_range)) {
    return fmt::format("{} {}", locations.size(), are_processes ? "processes" : "threads");
  }
  if (is_range) {
    others.push_back(fmt::format("threads {} to {}", numbers.front(), numbers.back()));
  } else if (!numbers.empty()) {
    others.push_back(fmt::format("{} {}", numbers.size() == 1 ? "thread" : "threads", list(numbers)));
  }
  return list(others);
}

std::string name_object(const trace::Trace& trace, trace::ObjectId object) {
  if (!object) return "";
  const trace::Object& named = trace.objects[object];
  if (named.location || named.type == "interpreter lock") return named.name;
  if (named.name == named.type) return "the " + named.type;
  return named.is_named ? fmt::format("the {} {}", named.type, named.name) : "a " + named.type;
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
  if (site.line > 0) return fmt::format("{} ({}:{})", site.function, base_name(site.file), site.line);
  return site.within.empty() ? site.function : fmt::format("{} (called from {})", site.function, site.within);
}

}  // namespace culprit::solver
