#pragma once

// How to delay a suspected cause with no change to its source, and what the replay makes of that delay.

#include "solver/workspace.hpp"

namespace culprit::solver {

/// Whether a function has the name that the user gave, which may leave out its namespaces.
inline bool is_named(const std::string& function, const std::string& given) {
  return function == given || function.ends_with("::" + given);
}

/// Those whose time a hypothesis is about.
std::vector<std::string> functions_in(const std::string& claim);

class Suspect {
 public:
  /// `cause` is a sample's stack or a call's.
  Suspect(const Experiment& main, trace::StackId cause);

  /// False if none of its code was seen in a file that can still be read.
  [[nodiscard]] bool can_be_delayed() const { return delay_.ranges.front().end > 0 && time_ > 0; }
  /// One that adds `factor` times its time.
  [[nodiscard]] wire::Delay delay_for(double factor) const;
  /// The time that such a delay would add to all locations, and in how many parts.
  [[nodiscard]] std::pair<Ns, std::int64_t> amount_for(double factor) const;
  /// How much longer the run takes if that much is added in that many parts.
  [[nodiscard]] Ns slowdown(std::pair<Ns, std::int64_t> amount) const;
  /// The most that it could take, which is more only where calls were folded.
  [[nodiscard]] Ns longest_slowdown(std::pair<Ns, std::int64_t> amount) const {
    return std::max(slowdown(amount), portion(amount.first, folded_, weight_));
  }
  /// The part of its time that is on the location with most.
  [[nodiscard]] double top_share() const;

 private:
  /// When it was seen, and how often or for how long.
  struct Sighting {
    trace::LocationId location;
    Ns time;
    Ns weight;
  };

  void find_calls(trace::StackId cause);
  void find_samples(trace::FunctionId function);
  void find_code(trace::FunctionId function);

  const Experiment& main_;
  wire::Delay delay_;
  std::vector<Sighting> sightings_;
  Ns time_ = 0;
  Ns weight_ = 0;
  Ns folded_ = 0;
};

/// The stack with most of the time of the function that has this name, or none.
trace::StackId stack_named(const Experiment& main, const std::string& name);

}  // namespace culprit::solver
