#pragma once

#include "analysis/accounting/tally.hpp"

namespace culprit::analysis {

/// What one location did while it held one lock.
class LockSections {
 public:
  LockSections(const trace::Code& code, const Lane& lane, const std::vector<std::size_t>& calls_on_lock);

  /// The recorded holds, cut to the interval.
  [[nodiscard]] std::vector<std::pair<Ns, Ns>> within(Ns from, Ns to) const;

  /// For holds that were folded: adds what lies, in the code, between a taking of the lock and its release.
  void add_by_position(Ns from, Ns to, Tally& tally);

 private:
  struct Section {
    FunctionId function;
    trace::Position first;
    trace::Position last;
  };

  void add_section(StackId acquire, const std::vector<StackId>& releases);
  void add_open_section(StackId acquire);
  bool is_inside(StackId stack);

  const trace::Code& code_;
  const Lane& lane_;
  std::vector<std::pair<Ns, Ns>> recorded_;
  std::vector<Section> sections_;
  std::map<StackId, bool> known_;
};

}  // namespace culprit::analysis
