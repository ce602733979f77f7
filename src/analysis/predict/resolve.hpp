#pragma once

// A fix's edits, resolved to tables by location and by shape before a simulation, so that the steps are never copied.

#include "analysis/predict/model.hpp"

namespace culprit::analysis {

class ResolvedFix {
 public:
  /// It refers to both.
  ResolvedFix(const Model& model, const Fix& fix);

  /// What is left of the time of one activity in one part of a step. `time` is when that was recorded.
  [[nodiscard]] double factor(LocationId id, const Step& step, Part part, Activity activity, Ns time) const {
    const bool is_lock_wait = part == Part::wait && model_.shape(step).action == Action::acquire;
    double factor = is_lock_wait ? 1 : factor_throughout(id, part, activity);
    if (part != Part::gap) factor *= by_shape_[step.shape][part == Part::wait ? 0 : 1];
    return conditional_[id].empty() ? factor : factor * conditional_factor(id, step, part, activity, time);
  }
  /// The part of that which holds for all of the location's steps.
  [[nodiscard]] double factor_throughout(LocationId id, Part part, Activity activity) const {
    return rows_[row_of_[id]][static_cast<std::size_t>(part)][static_cast<std::size_t>(activity)];
  }

  [[nodiscard]] bool may_spread(const Step& step) const { return may_spread_[step.held]; }
  /// The innermost resource that still limits the location.
  [[nodiscard]] ResourceId resource_of(LocationId id) const;

  std::set<ObjectId> unlocked;
  std::vector<Spread> spreads;  ///< Where several apply, the first counts. The widest come first.
  Table<ResourceId, double> units;
  std::map<LocationId, std::vector<Delay>> delays;  ///< In order of time.

 private:
  using Row = std::array<std::array<double, activity_count>, 3>;  ///< By part and activity.

  void add(const Scale& scale);
  [[nodiscard]] double conditional_factor(LocationId id, const Step& step, Part part, Activity activity, Ns time) const;

  const Model& model_;
  std::vector<Row> rows_;  ///< The first is shared by the locations that no edit names.
  Table<LocationId, std::uint32_t> row_of_;
  std::vector<std::array<double, 2>> by_shape_;               ///< For the wait, and for the rest of the call.
  Table<LocationId, std::vector<const Scale*>> conditional_;  ///< Those that neither table can hold.
  std::vector<bool> may_spread_;                              ///< By set of locks.
};

/// Whether a time is in any of the intervals, or there are none.
inline bool is_during(const Intervals& when, Ns time) {
  const auto after = std::ranges::upper_bound(when, time, {}, &std::pair<Ns, Ns>::first);
  return when.empty() || (after != when.begin() && time <= std::prev(after)->second);
}

}  // namespace culprit::analysis
