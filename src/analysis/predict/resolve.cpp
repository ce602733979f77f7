#include "analysis/predict/resolve.hpp"

namespace culprit::analysis {
namespace {

template <class Value>
bool allows(const std::set<Value>& values, const Value& value) {
  return values.empty() || values.contains(value);
}

bool names_calls(const Selector& what) {
  return !what.stacks.empty() || !what.objects.empty() || what.transfer != Transfer::none;
}

/// All but the selector's locations and times.
bool selects(const Selector& what, const StepShape& shape, Part part, Activity activity) {
  if (!allows(what.parts, part) || !allows(what.activities, activity)) return false;
  if (part == Part::gap) return !names_calls(what);
  if (part == Part::wait && shape.action == Action::acquire && what.objects.empty()) return false;
  return allows(what.stacks, shape.stack) && allows(what.objects, shape.object) &&
         (what.transfer == Transfer::none || what.transfer == shape.transfer);
}

}  // namespace

ResolvedFix::ResolvedFix(const Model& model, const Fix& fix)
    : unlocked(locks_freed_by(fix)),
      model_(model),
      rows_(1),
      row_of_(model.trace.locations.size()),
      by_shape_(model.steps.shapes.size(), {1, 1}),
      conditional_(model.trace.locations.size()) {
  for (auto& factors : rows_.front()) factors.fill(1);
  std::vector<const Scale*> scales;
  for_each_edit<Scale>(fix, [&](const Scale& scale) { scales.push_back(&scale); });
  // Rounding would otherwise make a product depend on the order of the edits.
  std::ranges::sort(scales, {}, &Scale::factor);
  for (const Scale* scale : scales) add(*scale);

  for (std::size_t i = 0; i < by_shape_.size() && !unlocked.empty(); ++i) {
    const StepShape& shape = model.steps.shapes[i];
    if (shape.action <= Action::release && unlocked.contains(shape.object)) by_shape_[i] = {0, 0};
  }
  for (const std::vector<ObjectId>& held : model.lock_sets)
    may_spread_.push_back(std::ranges::all_of(held, [&](ObjectId lock) { return unlocked.contains(lock); }));

  for_each_edit<Spread>(fix, [&](const Spread& spread) { spreads.push_back(spread); });
  std::ranges::sort(spreads,
                    [](const Spread& a, const Spread& b) { return a.slots != b.slots ? a.slots > b.slots : a < b; });
  spreads.erase(std::unique(spreads.begin(), spreads.end()), spreads.end());

  std::map<ResourceId, double> capacities;
  for_each_edit<Capacity>(
      fix, [&](const Capacity& one) { capacities[one.resource] = std::max(capacities[one.resource], one.units); });
  for (const ResourceId id : model.resources.ids())
    units.add(capacities.contains(id) ? capacities[id] : model.resources[id].units);

  for_each_edit<Delay>(fix, [&](const Delay& delay) { delays[delay.at].push_back(delay); });
  for (auto& [id, own] : delays) std::ranges::sort(own, {}, &Delay::time);
}

void ResolvedFix::add(const Scale& scale) {
  const Selector& what = scale.what;
  if (!what.when.empty() || (names_calls(what) && !what.locations.empty())) {
    for (const LocationId id : what.locations.empty() ? model_.trace.locations.ids()
                                                      : std::vector(what.locations.begin(), what.locations.end()))
      conditional_[id].push_back(&scale);
    return;
  }
  if (names_calls(what)) {
    for (std::size_t i = 0; i < by_shape_.size(); ++i) {
      const StepShape& shape = model_.steps.shapes[i];
      if (selects(what, shape, Part::wait, shape.is_idle ? Activity::idle : Activity::wait))
        by_shape_[i][0] *= scale.factor;
      if (selects(what, shape, Part::call, shape.activity)) by_shape_[i][1] *= scale.factor;
    }
    return;
  }
  const auto scale_row = [&](Row& row) {
    for (std::size_t part = 0; part < row.size(); ++part) {
      for (std::size_t activity = 0; activity < activity_count; ++activity) {
        if (allows(what.parts, static_cast<Part>(part)) && allows(what.activities, static_cast<Activity>(activity)))
          row[part][activity] *= scale.factor;
      }
    }
  };
  if (what.locations.empty()) std::ranges::for_each(rows_, scale_row);
  for (const LocationId id : what.locations) {
    if (row_of_[id] == 0) {
      row_of_[id] = rows_.size();
      rows_.push_back(Row(rows_.front()));
    }
    scale_row(rows_[row_of_[id]]);
  }
}

double ResolvedFix::conditional_factor(LocationId id, const Step& step, Part part, Activity activity, Ns time) const {
  double factor = 1;
  for (const Scale* scale : conditional_[id]) {
    const Selector& what = scale->what;
    if (selects(what, model_.shape(step), part, activity) && is_during(what.when, time)) factor *= scale->factor;
  }
  return factor;
}

ResourceId ResolvedFix::resource_of(LocationId id) const {
  ResourceId resource = model_.resource_of[id];
  while (resource != all_cores && units[resource] >= units[model_.resources[resource].within])
    resource = model_.resources[resource].within;
  return resource;
}

}  // namespace culprit::analysis
