#pragma once

// A session's recent past, and the series of what the user asked to see.

#include <deque>

#include "live/session.hpp"
#include "steering/expression.hpp"

namespace culprit::steering {

/// What `watch` and `steer` have in common.
struct Watching {
  live::Target target;
  live::Settings settings;
  std::vector<std::string> metrics;
  double for_s = 0;  ///< 0 goes on until the program ends.
  double interval_s = 0.25;
  std::function<void(const std::string&)> tell;  ///< Given each warning as it arises.
};

class Monitor {
 public:
  /// Before a command is started, `check` is given its files, if those are all that it can have.
  /// An expression that names what they lack is refused at that point.
  Monitor(const Watching& watching, const std::vector<Expression>& needed,
          const std::function<void(const live::Image&)>& check = {});

  live::Session& session() { return session_; }
  void show(const Expression& expression);
  /// False if it was not shown.
  bool hide(const std::string& text);

  /// Lets the program run for that long, and reads. False once it is all over.
  bool step(double length_s);
  [[nodiscard]] double now_s() const { return ticks_.empty() ? 0 : ticks_.back().time_s; }
  /// From the measures' means over that time, but a variable's value at its end. With `only_fresh`, not from a resting
  /// probe.
  [[nodiscard]] std::optional<double> value(const Expression& expression, double from_s, double to_s,
                                            bool only_fresh = false) const;

  /// Ends the series' current interval.
  void close_interval();
  [[nodiscard]] const diagnosis::Watched& so_far() const { return watched_; }
  /// Leaves the program. Throws an Error if a name was never found in it.
  diagnosis::Watched finish();

 private:
  void need(const Expression& expression);
  void thin_series();

  const Watching& watching_;
  live::Session session_;
  std::map<std::string, int> uses_;
  std::vector<Expression> shown_;
  std::vector<std::pair<double, double>> sums_;  ///< For each series, of its values by time, and of the time.
  std::deque<live::Tick> ticks_;
  std::map<std::tuple<std::string, std::string, std::string>, double> resources_;
  diagnosis::Watched watched_;
  double interval_s_ = watching_.interval_s;
  double overhead_s_ = 0;
  bool has_warned_ = false;
};

/// The user's metrics or, without any, the usual three.
std::vector<Expression> metrics_of(const Watching& watching);

/// `show` is called after each interval.
diagnosis::Watched watch(const Watching& watching, const std::function<void(const diagnosis::Watched&)>& show);

}  // namespace culprit::steering
