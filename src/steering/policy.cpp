#include "steering/policy.hpp"

#include <unistd.h>

#include <cmath>

#include "base/text.hpp"
#include "findings/formula.hpp"
#include "live/measure.hpp"
#include "steering/toml_file.hpp"

namespace culprit::steering {
namespace {

constexpr std::size_t most_rules = 100;

std::optional<double> to_number(std::string_view view) {
  const std::string text(trim(view));
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return !text.empty() && *end == '\0' ? std::optional(number) : std::nullopt;
}

bool is_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == ':' || c >= 0x80;
  });
}

std::string without_quotes(std::string_view text) {
  const bool is_quoted = text.size() >= 2 && text.front() == text.back() && contains("'\"", text.substr(0, 1));
  return std::string(is_quoted ? text.substr(1, text.size() - 2) : text);
}

class Reader : TomlFile {
 public:
  using TomlFile::TomlFile;

  void read(Policy& policy) const {
    allow(top(), {"rule", "tune", "window"});
    if (top().contains("window")) policy.window_s = seconds(top(), "window", 0);
    const toml::node* rules = top().get("rule");
    if (rules != nullptr && (!rules->is_array() || rules->as_array()->size() > most_rules))
      fail(*rules, fmt::format("there may be up to {} rules, and each starts with [[rule]]", most_rules));
    if (rules != nullptr) {
      for (const toml::node& rule : *rules->as_array())
        policy.rules.push_back(read_rule(table_of(rule), policy.rules.size() + 1));
    }
    if (const toml::node* tuning = top().get("tune")) read_tuning(table_of(*tuning), policy);
    if (rules == nullptr && !top().contains("tune")) fail(top(), "there is nothing to do. Add a [[rule]] or a [tune]");
  }

 private:
  /// A number of seconds, or text such as "500ms".
  [[nodiscard]] double seconds(const toml::table& table, std::string_view key, double otherwise) const {
    const toml::node* node = table.get(key);
    if (node != nullptr && node->is_string())
      return to_seconds(parse_duration(text(table, key), fmt::format("{}: {}", place_of(*node), key)));
    const double value = number(table, key).value_or(otherwise);
    if (value < 0 || !std::isfinite(value))
      fail(table, fmt::format("'{}' is no length of time. Give one such as \"2s\"", key));
    return value;
  }

  [[nodiscard]] std::vector<Range> ranges(const toml::table& table, std::string_view key) const {
    std::vector<Range> all;
    for (const std::string& one : texts(table, key)) all.push_back(parse_range(one, place_of(*table.get(key))));
    return all;
  }

  [[nodiscard]] Rule read_rule(const toml::table& table, std::size_t position) const {
    allow(table, {"name", "when", "do", "hold", "cooldown", "times", "bounds"});
    Rule rule{table.contains("name") ? text(table, "name") : fmt::format("rule {}", position)};
    if (const toml::node* when = table.get("when")) rule.when.emplace(text(table, "when"), place_of(*when));
    for (const std::string& action : texts(table, "do"))
      rule.actions.push_back(parse_action(action, place_of(*table.get("do"))));
    if (rule.actions.empty()) fail(table, "the rule has no action. Add one, as in do = \"alert\"");
    std::tie(rule.hold_s, rule.cooldown_s) =
        std::pair(seconds(table, "hold", rule.hold_s), seconds(table, "cooldown", rule.cooldown_s));
    const double times = number(table, "times").value_or(1);
    if (std::isnan(times) || times < 1 || times > 1e9)
      fail(table, "'times' should be from 1 up. Leave it out for no limit");
    rule.times = table.contains("times") ? static_cast<int>(times) : 0;
    rule.bounds = ranges(table, "bounds");
    return rule;
  }

  void read_tuning(const toml::table& table, Policy& policy) const {
    allow(table, {"knobs", "maximize", "minimize"});
    if (policy.objective || table.contains("maximize") == table.contains("minimize") || !table.contains("knobs"))
      fail(table, "tuning needs 'knobs', and one objective in all: 'maximize' or 'minimize'");
    policy.minimises = table.contains("minimize");
    policy.objective.emplace(text(table, policy.minimises ? "minimize" : "maximize"), place_of(table));
    std::ranges::copy(ranges(table, "knobs"), std::back_inserter(policy.knobs));
  }
};

}  // namespace

Action parse_action(const std::string& text, const std::string& context) {
  using enum Action::Kind;
  const std::map<std::string_view, Action::Kind> verbs{{"set", set},     {"call", call}, {"load", load},
                                                       {"alert", alert}, {"gdb", gdb},   {"debug", debug}};
  const std::string_view whole = trim(text);
  const std::size_t space = std::min(whole.find_first_of(" \t"), whole.size());
  const std::string_view rest = trim(whole.substr(space));
  const auto refuse = [&] {
    throw Error(
        fmt::format("{} '{}' is no action. Write set VARIABLE = VALUE, call FUNCTION(ARGUMENTS), load LIBRARY, alert, "
                    "gdb COMMAND or "
                    "debug, on one line.",
                    context, shorten(text, 200)));
  };
  const auto verb = verbs.find(whole.substr(0, space));
  if (verb == verbs.end() || contains_any(whole, {"\n", "\r", std::string_view("\0", 1)})) refuse();
  Action action{text, verb->second, std::string(rest)};
  if (action.kind != alert && rest.empty() != (action.kind == debug)) refuse();
  if (action.kind == set || action.kind == call) {
    const std::size_t mark = rest.find(action.kind == set ? '=' : '(');
    if (mark == std::string_view::npos || mark == 0 || mark + 1 == rest.size() ||
        (action.kind == call && !rest.ends_with(')')))
      refuse();
    action.target = trim(rest.substr(0, mark));
    action.value = trim(rest.substr(mark + 1, rest.size() - mark - (action.kind == call ? 2 : 1)));
  }
  if (action.kind == set && action.value.starts_with('&')) action.value.erase(0, 1);
  if (action.kind == set && !to_number(action.value) && (!is_name(action.value) || live::is_metric(action.value)))
    action.inputs.emplace_back(std::exchange(action.value, ""), context);
  if (action.kind == call && !contains(action.value, "\"")) {
    for (const auto& [name, term] : findings::parse_terms(action.value, live::is_metric, context).calls)
      action.inputs.emplace_back(fmt::format("{}({})", term.first, term.second), context);
  }
  if (action.kind != load) return action;
  // The program's own folder may be another, and a bare name is for its loader to find.
  action.target = without_quotes(rest);
  const bool is_here = access(action.target.c_str(), R_OK) == 0;
  if (!is_here && contains(action.target, "/"))
    throw Error(fmt::format("{}: cannot read {}: {}. Check its name.", context, action.target, system_cause()));
  if (is_here) action.target = std::filesystem::absolute(action.target).lexically_normal();
  return action;
}

Range parse_range(const std::string& text, const std::string& context) {
  const std::size_t equals = std::min(text.find('='), text.size());
  Range range{std::string(trim(std::string_view(text).substr(0, equals)))};
  const std::vector<std::string_view> ends =
      equals < text.size() ? split(std::string_view(text).substr(equals + 1), ':') : std::vector<std::string_view>();
  if (ends.size() == 2) std::tie(range.low, range.high) = std::pair(to_number(ends[0]), to_number(ends[1]));
  const bool is_ordered =
      range.low && range.high && *range.low <= *range.high && std::isfinite(*range.high - *range.low);
  if (range.variable.empty() || (equals < text.size() && !is_ordered))
    throw Error(fmt::format("{} '{}' is no range. Write NAME=LOW:HIGH, with the lower number first.", context,
                            shorten(text, 200)));
  return range;
}

void read_policy(const Path& file, Policy& policy) { Reader(file, "--policy").read(policy); }

}  // namespace culprit::steering
