#pragma once

// Watching and steering, on top of a live::Session. A Monitor (monitor.hpp) keeps the recent measures, over which
// Expressions (expression.hpp) are evaluated. A Policy (policy.hpp) says when to change what, and steer carries it out
// and keeps the log. With an objective, tuning.cpp runs the trials that a Tuner (tuner.hpp) asks for.

#include "steering/monitor.hpp"
#include "steering/policy.hpp"

namespace culprit::steering {

/// Told of things as they happen.
struct Log {
  std::function<void(const diagnosis::Deed&)> deed, effect;
  std::function<void(const diagnosis::Tuning&)> tuning;
};

/// Throws an Error, with nothing changed, if the policy names what the program lacks or a value that does not fit.
diagnosis::Steered steer(const Watching& watching, const Policy& policy, const Log& log);

class Steering {
 public:
  Steering(const Watching& watching, const Policy& policy, const Log& log);

  diagnosis::Steered run();

  /// Lets the program run for that long, and fires the rules. False once it is all over.
  bool step(double length_s);
  /// Makes the changes, and logs one deed for each. Returns the first one's number.
  std::size_t set(const std::string& rule, const std::vector<live::Change>& changes,
                  const std::vector<std::string>& texts);

  const Policy& policy;
  const Log& log;
  std::vector<Expression> metrics;
  Monitor monitor;
  diagnosis::Steered result;

 private:
  struct Progress {
    std::optional<double> true_since_s;
    double fired_s = -1e9;
    int count = 0;
  };
  /// Deeds whose effect is being measured.
  struct Awaited {
    std::size_t first, end;
    std::vector<Expression> metrics;
    double from_s;
  };

  bool prepare();
  void validate();
  [[nodiscard]] bool is_due(const Rule& rule, Progress& progress) const;
  [[nodiscard]] std::optional<live::Change> change_for(const Rule& rule, const Action& action) const;
  void use_gdb(const Rule& rule, const Action& action);
  void act(const Rule& rule);
  void fire(const Rule& rule);
  void settle_effects(bool is_final);

  const Watching& watching_;
  double window_s_;
  std::vector<Progress> progress_;
  std::vector<Awaited> awaited_;
  std::optional<double> ready_s_;
  double changed_s_ = 0;
};

/// Searches for the best setting, and again whenever the program changes, until it is all over.
void tune(Steering& steering);

}  // namespace culprit::steering
