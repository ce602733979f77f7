#include "analysis/predict/predict.hpp"

#include "analysis/predict/simulation.hpp"

namespace culprit::analysis {
namespace {

/// A replay that is this many times shorter than the run has missed most of it, and says nothing about the rest.
constexpr Ns most_stretch = 3;

/// Sums over the windows, by their weights. Times are the trace's.
struct Replayed {
  Ns gain = 0;
  Ns span = 0;
  Ns cpu = 0;  ///< That is left.
  Bound limited_by = Bound::none;
};

/// For how long the busiest folded lock that remains is still held.
Ns longest_folded_hold(const Model& model, const ResolvedFix& fix) {
  Ns longest = 0;
  for (const auto& [lock, held] : model.folded_holds)
    longest = std::max(longest, fix.unlocked.contains(lock) ? 0 : held);
  if (longest == 0) return 0;
  double least_factor = 1;
  for (const LocationId id : model.trace.locations.ids())
    least_factor = std::min(least_factor, fix.factor_throughout(id, Part::gap, Activity::user));
  return scaled(longest, least_factor);
}

Replayed replay(const Model& model, const ResolvedFix& fix, const std::vector<Outcome>& outcomes) {
  const Ns folded_hold = longest_folded_hold(model, fix);
  Replayed sums;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const Window& window = model.steps.scripts[i].window;
    const Ns baseline = model.baselines[i].end;
    const Ns held = std::min(portion(folded_hold, window.to - window.from, model.trace.duration), baseline);
    const Ns saved = portion(baseline - std::max(outcomes[i].end, held),
                             std::min(model.spans[i], most_stretch * baseline), baseline);
    const Ns room = std::max<Ns>(room_on_cores(model.spans[i], outcomes[i].cpu, fix.units[all_cores]), 0);
    if (held > outcomes[i].end) sums.limited_by = Bound::lock_hold;
    if (room < saved) sums.limited_by = Bound::cores;
    sums.gain += scaled(std::min(saved, room), window.weight);
    sums.span += scaled(model.spans[i], window.weight);
    sums.cpu += scaled(outcomes[i].cpu, window.weight);
  }
  return sums;
}

/// A waiter takes no core in the simulation. One that polls did, so the run could be no shorter than all its CPU time
/// over the cores. This is the share of the run that the fix wins back of that.
double relief_from_polling(const Model& model, const ResolvedFix& fix) {
  Ns polling = 0;
  Ns left = 0;
  for (const LocationId id : model.trace.locations.ids()) {
    polling += model.polling[id];
    left += scaled(model.polling[id], fix.factor_throughout(id, Part::wait, Activity::spin));
  }
  Ns span = 0;
  Ns crowding = scaled(polling, 1 / model.cores());
  for (std::size_t i = 0; i < model.spans.size(); ++i) {
    const double weight = model.steps.scripts[i].window.weight;
    span += scaled(model.spans[i], weight);
    crowding -= scaled(room_on_cores(model.baselines[i].end, model.baselines[i].cpu, model.cores()), weight);
  }
  return std::clamp(ratio(crowding, span), 0.0, 1.0) * ratio(polling - left, polling);
}

/// Whether any edit is of a type that the simulator reads.
bool changes_steps(const Fix& fix) {
  return std::ranges::any_of(fix, [](const Edit& edit) {
    return !std::holds_alternative<Reschedule>(edit) && !std::holds_alternative<Withhold>(edit);
  });
}

}  // namespace

Prediction predict(const Model& model, const Fix& fix) {
  const Trace& trace = model.trace;
  const auto for_run = [&](Ns time) { return portion(time, trace.wall, trace.duration); };
  const ResolvedFix resolved(model, fix);
  const Replayed replayed = replay(model, resolved, changes_steps(fix) ? simulate(model, resolved) : model.baselines);
  Prediction prediction{.gain = for_run(replayed.gain), .limited_by = replayed.limited_by};
  if (!resolved.delays.empty()) return prediction;

  Ns room = std::max(for_run(room_on_cores(replayed.span, replayed.cpu, resolved.units[all_cores])), prediction.gain);
  prediction.gain += scaled(for_run(replayed.span - replayed.gain), relief_from_polling(model, resolved));
  for_each_edit<Withhold>(fix, [&](const Withhold& edit) {
    prediction.gain -= edit.gain;
    prediction.limited_by = std::max(prediction.limited_by, edit.bound);
  });
  prediction.gain = std::max<Ns>(prediction.gain, 0);

  // A schedule says nothing of how it overlaps with other edits, so only the larger gain is promised.
  for_each_edit<Reschedule>(fix, [&](const Reschedule& edit) {
    if (edit.frees_cores) room = std::max(room, std::min(edit.gain, trace.wall));
    if (edit.gain > prediction.gain) prediction = {.gain = edit.gain, .method = Prediction::Method::schedule};
  });
  room = std::min(room, trace.wall);
  if (prediction.gain > std::max<Ns>(room, 0)) prediction = {std::max<Ns>(room, 0), prediction.method, Bound::cores};
  return prediction;
}

Prediction predict_within(const Model& model, Fix& fix, Bound bound, Ns most) {
  // The program got further in the rests than the windows show, so it has that much more to gain.
  most = scaled(most, 1 / (1 - model.trace.rests.unpaid_share));
  const Prediction prediction = predict(model, fix);
  if (prediction.gain <= most) return prediction;
  fix.emplace_back(Withhold{bound, prediction.gain - most});
  return {most, prediction.method, bound};
}

}  // namespace culprit::analysis
