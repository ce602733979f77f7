#include "live/measure.hpp"

#include <fmt/format.h>

#include <charconv>

#include "base/text.hpp"
#include "live/sampling/threads.hpp"

namespace culprit::live {
namespace {

using Kind = Measure::Kind;

constexpr unsigned bit(Activity activity) { return 1U << static_cast<unsigned>(activity); }

struct Metric {
  std::string_view name;
  Kind kind;
  std::string_view axes;  ///< That it can be narrowed by, besides host, process and rank.
  unsigned activities = 0;
};

constexpr std::string_view wait_axes = "thread function loop object";
constexpr std::string_view message_axes = "thread function loop object tag peer";
constexpr std::array<Metric, 18> metrics{{
    {"calls_per_s", Kind::calls, wait_axes},
    {"time_in", Kind::time, "thread function loop"},
    {"p50", Kind::latency, "thread function"},
    {"p99", Kind::latency, "thread function"},
    {"value", Kind::value, ""},
    {"rate", Kind::rate, ""},
    {"cpu", Kind::cpu, "thread function loop"},
    {"sync_wait", Kind::waits, message_axes,
     bit(Activity::lock) | bit(Activity::barrier) | bit(Activity::message) | bit(Activity::handoff)},
    {"io_wait", Kind::waits, wait_axes, bit(Activity::io)},
    {"lock_wait", Kind::waits, wait_axes, bit(Activity::lock)},
    {"barrier_wait", Kind::waits, wait_axes, bit(Activity::barrier)},
    {"handoff_wait", Kind::waits, wait_axes, bit(Activity::handoff)},
    {"message_wait", Kind::waits, "thread function loop tag peer", bit(Activity::message)},
    {"sleep_wait", Kind::waits, "thread function loop", bit(Activity::sleep)},
    {"messages_per_s", Kind::messages, "thread function loop tag peer"},
    {"bytes_per_s", Kind::bytes, "thread function loop tag peer"},
    {"threads", Kind::threads, ""},
    {"overhead", Kind::overhead, ""},
}};

/// At the commas that are in no brackets.
std::vector<std::string_view> split_arguments(std::string_view text) {
  std::vector<std::string_view> all;
  int depth = 0;
  for (std::size_t i = 0, from = 0; i <= text.size() && !trim(text).empty(); ++i) {
    if (i < text.size()) depth += contains("([{", text.substr(i, 1)) ? 1 : contains(")]}", text.substr(i, 1)) ? -1 : 0;
    if (i < text.size() && (text[i] != ',' || depth != 0)) continue;
    all.push_back(trim(text.substr(from, i - from)));
    from = i + 1;
  }
  return all;
}

/// Returns the argument that has no axis, if there is one.
std::string read_focus(const std::string& whole, std::string_view arguments, std::string_view axes, Focus& focus) {
  const std::map<std::string_view, std::string*> texts{{"host", &focus.host},     {"process", &focus.process},
                                                       {"thread", &focus.thread}, {"function", &focus.function},
                                                       {"loop", &focus.loop},     {"object", &focus.object}};
  const std::map<std::string_view, std::optional<int>*> numbers{
      {"rank", &focus.rank}, {"tag", &focus.tag}, {"peer", &focus.peer}};
  std::vector<std::string_view> allowed{"host", "process", "rank"};
  if (!axes.empty()) std::ranges::copy(split(axes, ' '), std::back_inserter(allowed));
  std::string bare;
  for (const std::string_view argument : split_arguments(arguments)) {
    const std::size_t equals =
        contains(argument.substr(0, argument.find('=')), "operator") ? std::string_view::npos : argument.find('=');
    const std::string_view axis = trim(argument.substr(0, equals));
    const std::string_view value = trim(argument.substr(equals + 1));
    if (equals == std::string_view::npos && bare.empty() && !argument.empty()) {
      bare = argument;
    } else if (equals == std::string_view::npos || value.empty() || std::ranges::count(allowed, axis) == 0) {
      throw Error(fmt::format("'{}': '{}' is no focus here. Write AXIS=VALUE, with {}.", whole, argument,
                              fmt::join(allowed, ", ")));
    } else if (texts.contains(axis)) {
      *texts.at(axis) = value;
    } else if (const auto [end, problem] = std::from_chars(value.begin(), value.end(), numbers.at(axis)->emplace());
               problem != std::errc() || end != value.end()) {
      throw Error(fmt::format("'{}': the {} '{}' is no whole number. Give one.", whole, axis, value));
    }
  }
  return bare;
}

}  // namespace

bool Measure::is_additive() const {
  return kind == Kind::calls || kind == Kind::messages || kind == Kind::bytes || kind == Kind::rate ||
         kind == Kind::threads;
}

bool Measure::needs_probes() const {
  return kind == Kind::calls || kind == Kind::latency || (kind == Kind::time && focus.loop.empty()) ||
         kind == Kind::messages || kind == Kind::bytes || focus.tag || focus.peer;
}

bool Measure::asks_for_probes() const { return needs_probes() && !(focus.function.empty() && focus.loop.empty()); }

bool is_metric(std::string_view name) { return std::ranges::count(metrics, name, &Metric::name) > 0; }

std::string list_metrics() {
  std::string all;
  for (const Metric& metric : metrics) {
    all += fmt::format("{}{}{}", all.empty() ? "" : ", ", metric.name,
                       metric.kind <= Kind::latency                              ? "(FUNCTION)"
                       : metric.kind == Kind::value || metric.kind == Kind::rate ? "(VARIABLE)"
                                                                                 : "");
  }
  return all;
}

Measure parse_measure(const std::string& text) {
  const std::size_t open = std::min(text.find('('), text.size());
  const auto metric = std::ranges::find(metrics, trim(std::string_view(text).substr(0, open)), &Metric::name);
  if (metric == metrics.end() || (open < text.size() && !text.ends_with(')')))
    throw Error(fmt::format("'{}' is no metric. Use {}.", text, list_metrics()));
  Measure measure{metric->kind, metric->activities};
  if (measure.kind == Kind::latency) measure.quantile = metric->name == "p50" ? 0.5 : 0.99;
  Focus& focus = measure.focus;
  const std::string bare =
      read_focus(text, open < text.size() ? std::string_view(text).substr(open + 1, text.size() - open - 2) : "",
                 metric->axes, focus);
  if (measure.kind == Kind::value || measure.kind == Kind::rate) {
    if ((measure.variable = bare).empty())
      throw Error(fmt::format("'{}' names no variable. Write {}(VARIABLE).", text, metric->name));
    return measure;
  }
  if (!bare.empty() && (metric->axes.empty() || !focus.function.empty()))
    throw Error(fmt::format("'{}' cannot be narrowed to '{}'. Leave that out.", text, bare));
  if (!bare.empty()) focus.function = bare;
  if (measure.kind <= Kind::latency && (focus.function + focus.loop + focus.object).empty())
    throw Error(fmt::format("'{}' names no code. Write {}(FUNCTION), or loop=FILE:LINE.", text, metric->name));
  return measure;
}

Focus parse_focus(const std::string& text) {
  Focus focus;
  if (const std::string bare = read_focus(text, text, "", focus); !bare.empty())
    throw Error(fmt::format("'{}' is no focus. Write host=NAME, process=ID or rank=N.", text));
  return focus;
}

}  // namespace culprit::live
