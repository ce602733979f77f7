#include "report/live.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"

namespace culprit::report {
namespace {

using diagnosis::Watched;

constexpr std::size_t resources_shown = 6;
constexpr std::size_t longest_label = 48;
/// A resource with less than one part in this many of the time is not worth a line.
constexpr double whole_over_shown_resource = 100;

bool is_share(std::string_view metric) {
  const std::string_view word = metric.substr(0, metric.find('('));
  return (word.ends_with("_wait") || word == "cpu" || word == "time_in" || word == "overhead") &&
         !contains(word, " ") && std::min(metric.find(')'), metric.size() - 1) == metric.size() - 1;
}

std::string format_value(std::string_view metric, std::optional<double> value) {
  if (!value) return "-";
  if (is_share(metric)) return fmt::format("{:.1f}%", *value * 100);
  return std::abs(*value) >= 1000 && std::abs(*value) < 1e15 ? format_count(std::llround(*value))
                                                             : fmt::format("{:.4g}", *value);
}

/// From zero, or from the least value if that is lower. Several intervals may share a bar.
std::string sparkline(const diagnosis::Series& series, std::size_t width, bool shows_all) {
  constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::size_t stride = shows_all ? (series.values.size() + width - 1) / width : 1;
  const std::size_t first = shows_all ? 0 : series.values.size() - std::min(series.values.size(), width);
  double low = 0;
  double high = is_share(series.name) ? 1 : 0;
  for (std::size_t i = first; i < series.values.size(); ++i)
    std::tie(low, high) =
        std::pair(std::min(low, series.values[i].value_or(0)), std::max(high, series.values[i].value_or(0)));
  std::string line;
  for (std::size_t i = first; i < series.values.size(); i += stride) {
    const std::optional<double> value = series.values[i];
    line += !value || !std::isfinite(high - low) || !std::isfinite(*value)
                ? " "
                : bars[high > low ? std::lround((*value - low) / (high - low) * 7) : 0];
  }
  return line;
}

std::string title_of(const Watched& watched) {
  std::size_t threads = 0;
  for (const diagnosis::Member& member : watched.members) threads += member.threads.size();
  const std::string who = watched.members.size() == 1 ? fmt::format("process {}", watched.members.front().process)
                                                      : fmt::format("{} processes", watched.members.size());
  return shorten(shell_join(watched.command), longest_label) +
         (threads == 0 ? "" : fmt::format(" ({}, {} thread{})", who, threads, threads == 1 ? "" : "s"));
}

void write_metrics(Page& page, const Watched& watched, Style style, bool is_final) {
  std::size_t width = 6;
  for (const diagnosis::Series& series : watched.metrics)
    width = std::min(std::max(width, series.name.size()), std::min(longest_label, style.width / 2));
  const std::size_t bars = std::clamp<std::size_t>(style.width - std::min(style.width, width + 34), 1, 40);
  page.blank();
  page.line(fmt::format("  {:{}}  {:>13}  {:>13}", "metric", width, is_final ? "last" : "now", "mean"), Ink::faint);
  for (const diagnosis::Series& series : watched.metrics) {
    const auto last = std::find_if(series.values.rbegin(), series.values.rend(),
                                   [&](const auto& value) { return value || !is_final; });
    page.line(fmt::format("  {:{}}  {:>13}  {:>13}  {}", shorten(series.name, width), width,
                          format_value(series.name, last != series.values.rend() ? *last : std::nullopt),
                          format_value(series.name, series.mean), sparkline(series, bars, is_final)));
  }
}

void write_resources(Page& page, const Watched& watched, Style style) {
  double whole_s = 0;
  for (const diagnosis::Resource& resource : watched.resources) whole_s += resource.seconds;
  if (whole_s <= 0) return;
  page.blank();
  page.line("  Where the working threads' time goes:", Ink::faint);
  for (std::size_t i = 0; i < std::min(watched.resources.size(), resources_shown) &&
                          watched.resources[i].seconds > whole_s / whole_over_shown_resource;
       ++i) {
    const diagnosis::Resource& one = watched.resources[i];
    page.line(shorten(fmt::format("  {:>4}  {:7}  {}{}{}", format_share(one.seconds / whole_s), one.activity,
                                  one.function.empty() ? "(not yet sampled)" : one.function,
                                  one.object.empty() ? "" : ", on ", one.object),
                      style.width - 1));
  }
}

void write_death(Page& page, const Watched& watched) {
  if (!watched.death.empty()) page.paragraph("", watched.death, Ink::strong);
}

void write_ending(Page& page, const Watched& watched) {
  page.blank();
  for (const std::string& warning : watched.warnings) page.paragraph("", warning, Ink::warning);
  const std::string where =
      watched.members.size() == 1 ? fmt::format(", as process {}", watched.members.front().process) : "";
  page.paragraph(
      "",
      fmt::format("Measuring added about {}. {}", format_share(watched.overhead),
                  watched.has_ended ? "The program has ended." : fmt::format("The program runs on{}.", where)),
      Ink::faint);
}

}  // namespace

std::string live_view(const Watched& watched, Style style) {
  Page page(style);
  page.line(shorten(fmt::format("{}, {:.1f} s", title_of(watched), watched.wall_s), style.width - 1), Ink::strong);
  write_metrics(page, watched, style, false);
  write_resources(page, watched, style);
  page.blank();
  page.line(fmt::format("Measuring adds about {}. Ctrl-C ends it.", format_share(watched.overhead)), Ink::faint);
  return page.text();
}

std::string live_line(const Watched& watched) {
  std::string line = fmt::format("{:6.1f} s", watched.wall_s);
  for (const diagnosis::Series& series : watched.metrics)
    line += fmt::format("  {} {}", series.name, format_value(series.name, series.values.back()));
  return line;
}

std::string deed_line(const diagnosis::Deed& deed) {
  std::string line = fmt::format("{:6.2f} s  {}{}{}", deed.time_s, deed.rule.empty() ? "" : deed.rule + ": ",
                                 deed.is_dry ? "would " : "", deed.action);
  if (!deed.failure.empty()) return fmt::format("{} failed: {}", line, deed.failure);
  if (!deed.by_process.empty()) {
    line += fmt::format(" ({})", fmt::join(deed.by_process, "; "));
  } else if (!deed.old_value.empty()) {
    line += deed.action.ends_with(" " + deed.new_value) ? fmt::format(" (was {})", deed.old_value)
                                                        : fmt::format(" ({} -> {})", deed.old_value, deed.new_value);
  } else if (!deed.new_value.empty()) {
    line += " gives " + deed.new_value;
  }
  if (deed.iteration || deed.is_pending)
    line += deed.is_pending ? ", once it reaches its safe point"
                            : fmt::format(", at iteration {}", deed.iteration.value_or(0));
  const bool is_alert = trim(deed.action).starts_with("alert");
  for (const diagnosis::Shift& effect : deed.effects) {
    if (effect.after || (is_alert && effect.before))
      line += fmt::format("; {} is {}", effect.metric,
                          format_value(effect.metric, is_alert ? effect.before : effect.after));
  }
  return line;
}

std::string effect_line(const diagnosis::Deed& deed) {
  std::vector<std::string> parts;
  for (const auto& [metric, before, after] : deed.effects) {
    const bool has_ratio = before && after && *before > 0 && !is_share(metric);
    if (after)
      parts.push_back(fmt::format("{} {} -> {}{}", metric, format_value(metric, before), format_value(metric, after),
                                  has_ratio ? fmt::format(" ({:+.0f}%)", (*after / *before - 1) * 100) : ""));
  }
  return fmt::format("          effect: {}",
                     parts.empty() ? "there was no time to measure it" : fmt::format("{}", fmt::join(parts, ", ")));
}

std::string tuning_line(const diagnosis::Tuning& tuning, const std::string& objective) {
  std::vector<std::string> parts;
  parts.reserve(tuning.setting.size());
  for (const auto& [knob, value] : tuning.setting) parts.push_back(fmt::format("{} = {:.9g}", knob, value));
  return fmt::format("The best of {} trials{} is {}: {} went from {} to {}.", tuning.trials,
                     tuning.is_finished ? "" : ", before time was up,", fmt::join(parts, ", "), objective,
                     format_value(objective, tuning.before), format_value(objective, tuning.best));
}

std::string text_report(const Watched& watched, Style style) {
  Page page(style);
  write_death(page, watched);
  page.paragraph("", fmt::format("Watched {} for {}.", title_of(watched), format_seconds(watched.wall_s)), Ink::strong);
  write_metrics(page, watched, style, true);
  write_resources(page, watched, style);
  if (!watched.probes.empty()) page.blank();
  std::vector<std::string> seen;
  for (const diagnosis::ProbeCost& probe : watched.probes) {
    if (std::ranges::count(seen, probe.name) > 0 || probe.calls == 0) continue;
    page.line(fmt::format("  The probe on {} costs {:.1f} ns a call as predicted{}.", seen.emplace_back(probe.name),
                          probe.predicted_ns,
                          probe.measured_ns ? fmt::format(", and {:.1f} as measured", *probe.measured_ns) : ""),
              Ink::faint);
  }
  write_ending(page, watched);
  return page.text();
}

std::string text_report(const diagnosis::Steered& steered, Style style) {
  Page page(style);
  write_death(page, steered.watched);
  const auto count = std::ranges::count(steered.deeds, "", &diagnosis::Deed::failure);
  const bool is_dry = std::ranges::any_of(steered.deeds, &diagnosis::Deed::is_dry);
  page.paragraph("",
                 fmt::format("Steered {} for {}: {} action{}{}.", title_of(steered.watched),
                             format_seconds(steered.watched.wall_s), count, count == 1 ? "" : "s",
                             is_dry ? " in a dry run, so nothing was changed" : ""),
                 Ink::strong);
  if (!steered.tunings.empty()) page.paragraph("", tuning_line(steered.tunings.back(), steered.objective), Ink::gain);
  write_metrics(page, steered.watched, style, true);
  write_ending(page, steered.watched);
  return page.text();
}

}  // namespace culprit::report
