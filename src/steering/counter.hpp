#pragma once

#include <memory>

#include "live/agent.hpp"

namespace culprit::steering {

/// The means of a few live measures over a run that is being diagnosed.
class Counter {
 public:
  void add(const std::string& measure) { sums_.try_emplace(measure); }
  [[nodiscard]] std::vector<std::string> measures() const;
  /// Nothing if it was never measured.
  [[nodiscard]] std::optional<double> mean(const std::string& measure) const;
  void note(const std::string& measure, double value, double length_s);

  /// For a program that is being recorded: call it every few milliseconds, and then `stop`.
  void watch(pid_t program, Ns time);
  void stop();

  std::vector<std::string> warnings;
  std::vector<wire::RequestRow> requests;  ///< The calls that were timed for a latency.

 private:
  void read();

  std::map<std::string, std::pair<double, double>> sums_;  ///< Of values by time, and of the time.
  std::unique_ptr<live::Agent> agent_;
  Ns time_ = 0;
  Ns read_ = 0;
};

}  // namespace culprit::steering
