#include "steering/expression.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "findings/formula.hpp"
#include "findings/knowledge.hpp"
#include "live/measure.hpp"

namespace culprit::steering {
namespace {

/// "lock, object=x" as "(lock_wait(object=x) >= 0.1)".
std::string spell_bottleneck(const std::string& arguments, const std::string& context) {
  static const std::vector<rules::Fact> whys = rules::Engine(findings::knowledge_files()).facts("why");
  const std::size_t comma = std::min(arguments.find(','), arguments.size());
  const std::string_view given = trim(std::string_view(arguments).substr(0, comma));
  const std::string_view wanted = given == "sync" || given == "synchronization" ? "synchronisation" : given;
  const std::string focus =
      comma < arguments.size() ? fmt::format("({})", trim(std::string_view(arguments).substr(comma + 1))) : "";
  std::vector<std::string> names;
  for (const rules::Fact& why : whys) {
    std::vector<std::string> terms;
    for (const std::string& metric : why.list("metrics")) {
      const bool has_no_object = contains(focus, "object") && (metric == "sleep" || metric == "message");
      if (!live_metric(metric).empty() && !has_no_object) terms.push_back(live_metric(metric) + focus);
    }
    if (!terms.empty() && names.emplace_back(why.text("name")) == wanted)
      return fmt::format("({} >= {})", fmt::join(terms, " + "), why.number("threshold"));
  }
  throw Error(fmt::format("{}: '{}' is no bottleneck. Use {}.", context, given, fmt::join(names, ", ")));
}

void replace(std::string& text, const std::string& name, const std::string& other) {
  text.replace(text.find(name), name.size(), other);
}

/// muparser would take it for an assignment.
bool has_lone_equals(std::string_view formula) {
  for (std::size_t at = 0; (at = formula.find('=', at)) != std::string_view::npos; ++at) {
    if ((at == 0 || !contains("<>!=", formula.substr(at - 1, 1))) && !formula.substr(at).starts_with("==")) return true;
  }
  return false;
}

}  // namespace

std::string live_metric(const std::string& name) {
  return name == "cpu" ? name : live::is_metric(name + "_wait") ? name + "_wait" : "";
}

Expression::Expression(std::string text, const std::string& context) : text_(std::move(text)) {
  findings::Parsed whole = findings::parse_terms(
      text_, [](std::string_view word) { return word == "bottleneck" || live::is_metric(word); }, context);
  for (const auto& [name, call] : whole.calls)
    replace(whole.formula, name,
            call.first == "bottleneck" ? spell_bottleneck(call.second, context)
                                       : fmt::format("{}({})", call.first, call.second));
  const findings::Parsed parsed = findings::parse_terms(whole.formula, live::is_metric, context);
  formula_ = parsed.formula;
  if (has_lone_equals(formula_)) throw Error(fmt::format("{} '{}': '=' compares nothing. Write '=='.", context, text_));
  const auto note = [&](const std::string& name) -> double {
    const auto call = parsed.calls.find(name);
    if (call == parsed.calls.end() && !live::is_metric(name))
      throw Error(fmt::format("{}: '{}' is no metric. Use {}.", context, name, live::list_metrics()));
    live::parse_measure(measures_[name] = call == parsed.calls.end()
                                              ? name
                                              : fmt::format("{}({})", call->second.first, call->second.second));
    return 1;
  };
  // muparser knows an unknown function only as a stray bracket.
  const auto is_unknown = [](std::string_view word) {
    constexpr std::array<std::string_view, 14> known{"abs", "min", "max",   "sqrt", "log",  "log2", "log10",
                                                     "ln",  "exp", "floor", "ceil", "rint", "and",  "or"};
    return std::isalpha(static_cast<unsigned char>(word[0])) != 0 && std::ranges::count(known, word) == 0;
  };
  for (const auto& [name, call] : findings::parse_terms(formula_, is_unknown, context).calls) note(call.first);
  try {
    findings::evaluate(formula_, note, context);
  } catch (const Error& error) {
    if (!contains(error.what(), "is no formula")) throw;
    throw Error(
        fmt::format("{} '{}' is no expression. Write arithmetic and comparisons, as in 'calls_per_s(step) < 100'.",
                    context, shorten(text_, 200)));
  }
}

std::set<std::string> Expression::measures() const {
  std::set<std::string> all;
  for (const auto& [name, measure] : measures_) all.insert(measure);
  return all;
}

std::optional<double> Expression::evaluate(const std::map<std::string, double>& values) const {
  if (!std::ranges::all_of(measures_, [&](const auto& entry) { return values.contains(entry.second); }))
    return std::nullopt;
  if (measures_.contains(formula_)) return values.at(measures_.at(formula_));
  return findings::evaluate(formula_, [&](const std::string& name) { return values.at(measures_.at(name)); }, text_);
}

}  // namespace culprit::steering
