#pragma once

// When to change what.

#include <utility>

#include "base/files.hpp"
#include "steering/expression.hpp"

namespace culprit::steering {

struct Action {
  enum class Kind : std::uint8_t { set, call, load, alert, gdb, debug };

  std::string text;
  Kind kind = Kind::alert;
  std::string target;              ///< The variable, function, library, message or command.
  std::string value;               ///< For `set` a name or a plain number, and for `call` its arguments.
  std::vector<Expression> inputs;  ///< For `set` the value, if it is neither. For `call` the measures in its arguments.
};

struct Range {
  std::string variable;
  std::optional<double> low, high;
};

struct Rule {
  std::string name;
  std::optional<Expression> when;  ///< Without it, the rule fires once.
  std::vector<Action> actions;
  double hold_s = 0;
  double cooldown_s = 1;
  int times = 0;  ///< The most; 0 is no limit.
  std::vector<Range> bounds;
};

struct Policy {
  std::vector<Rule> rules;
  std::vector<Range> knobs;  ///< To tune.
  std::optional<Expression> objective;
  bool minimises = false;
  std::optional<double> window_s;
  bool is_dry = false;
};

// These throw an Error that begins with `context`.
Action parse_action(const std::string& text, const std::string& context);
/// "NAME=LOW:HIGH", or "NAME".
Range parse_range(const std::string& text, const std::string& context);

/// Adds what the file says.
void read_policy(const Path& file, Policy& policy);

}  // namespace culprit::steering
