#include <fcntl.h>
#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/live.hpp"
#include "steering/steering.hpp"

namespace culprit::cli {
namespace {

/// A shorter window holds too few readings to compare.
constexpr double shortest_window_s = 0.02;
/// The windows before and after an action must both fit in the past that the monitor keeps.
constexpr double longest_window_s = 120;
/// A trial is short, so probes that are in for only part of the time must come round faster.
constexpr Ns tuning_rhythm_divisor = 4;

steering::Rule rule_from(const Arguments& arguments) {
  steering::Rule rule{.times = arguments.times};
  if (!arguments.when.empty()) rule.when.emplace(arguments.when, "--when");
  for (const std::string& action : arguments.actions) rule.actions.push_back(steering::parse_action(action, "--do"));
  if (rule.actions.empty()) rule.actions.push_back(steering::parse_action("alert", ""));
  if (!arguments.hold.empty()) rule.hold_s = to_seconds(parse_duration(arguments.hold, "--hold"));
  if (!arguments.cooldown.empty()) rule.cooldown_s = to_seconds(parse_duration(arguments.cooldown, "--cooldown"));
  for (const std::string& bound : arguments.bounds) rule.bounds.push_back(steering::parse_range(bound, "--bound"));
  return rule;
}

steering::Policy policy_from(const Arguments& arguments) {
  steering::Policy policy{.minimises = !arguments.minimize.empty(), .is_dry = arguments.is_dry};
  if (!arguments.when.empty() || !arguments.actions.empty()) policy.rules.push_back(rule_from(arguments));
  for (const std::string& knob : arguments.knobs) policy.knobs.push_back(steering::parse_range(knob, "--tune"));
  if (policy.knobs.empty() != (arguments.maximize + arguments.minimize).empty() ||
      (policy.minimises && !arguments.maximize.empty()))
    throw Error("--tune and one objective go together, as in --tune batch=1:1024 --maximize 'calls_per_s(serve)'.");
  if (!policy.knobs.empty())
    policy.objective.emplace(arguments.maximize + arguments.minimize, policy.minimises ? "--minimize" : "--maximize");
  if (!arguments.policy.empty()) steering::read_policy(arguments.policy, policy);
  if (!arguments.window.empty()) policy.window_s = to_seconds(parse_duration(arguments.window, "--window"));
  if (policy.window_s.value_or(1) < shortest_window_s || policy.window_s > longest_window_s)
    throw Error("the window must be from 20ms to 2m. Give one such as 500ms.");
  if (policy.rules.empty() && policy.knobs.empty())
    throw Error(
        "there is nothing to do. Give --do 'set NAME = VALUE', --policy FILE or --tune; see 'culprit steer --help'.");
  if (policy.is_dry && !policy.knobs.empty())
    throw Error("--tune learns only by changing the knobs, so it has no dry run. Leave one of them out.");
  for (const steering::Rule& rule : policy.rules) {
    const bool hands_over =
        std::ranges::count(rule.actions, steering::Action::Kind::debug, &steering::Action::kind) > 0;
    if (hands_over && !policy.is_dry && !arguments.command.empty() &&
        !Descriptor(open("/dev/tty", O_RDONLY | O_CLOEXEC)))
      throw Error(
          "'debug' needs a terminal, since the program has standard input. Use 'gdb COMMAND', or attach with --pid.");
  }
  return policy;
}

void announce_lines(const std::string& text) {
  for (const std::string_view line : split(text, '\n')) announce(std::string(line));
}

}  // namespace

int steer(const Arguments& arguments) {
  steering::Watching watching = watching_from(arguments, "steer");
  const steering::Policy policy = policy_from(arguments);
  if (policy.objective) watching.settings.rhythm /= tuning_rhythm_divisor;
  const Outputs outputs(arguments.json);
  const steering::Log log{[](const diagnosis::Deed& deed) { announce_lines(report::deed_line(deed)); },
                          [](const diagnosis::Deed& deed) { announce(report::effect_line(deed)); },
                          [&](const diagnosis::Tuning& tuning) {
                            if (tuning.is_finished && policy.objective)
                              announce(report::tuning_line(tuning, policy.objective->text()));
                          }};
  const diagnosis::Steered steered = steering::steer(watching, policy, log);
  outputs.present(steered, !arguments.command.empty());
  const bool has_failed =
      std::ranges::any_of(steered.deeds, [](const diagnosis::Deed& deed) { return !deed.failure.empty(); });
  if (const int status = status_after(steered.watched, arguments); status != 0 || !has_failed) return status;
  return arguments.command.empty() ? failed : failed_around_program;
}

}  // namespace culprit::cli
