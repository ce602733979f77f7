#include "report/json_parts.hpp"

namespace culprit::report {
namespace {

Json chain_json(const diagnosis::Chain& chain) {
  const auto state = [](const diagnosis::State& row) -> Json {
    return {{"name", row.name},
            {"visits", row.visits},
            {"occupancy", row.occupancy},
            {"mean_holding_s", row.mean_holding_s},
            {"stationary", row.stationary},
            {"deviation_s", row.deviation_s},
            {"deciles_s", row.deciles_s},
            {"distribution", row.distribution}};
  };
  const auto transition = [&](const diagnosis::Transition& row) -> Json {
    return {{"from", chain.states[row.from].name},
            {"to", chain.states[row.to].name},
            {"probability", row.probability},
            {"count", row.count}};
  };
  return {{"states", list(chain.states, state)},
          {"transitions", list(chain.transitions, transition)},
          {"fit",
           {{"fits", chain.fits},
            {"memoryless_p", or_null(chain.memoryless_p)},
            {"occupancy_error", chain.occupancy_error}}}};
}

}  // namespace

std::string to_json(const diagnosis::Behaviour& behaviour) {
  const auto phase = [](const diagnosis::Phase& row) {
    Json all = span_json(row.from_s, row.to_s);
    all.update(chain_json(row.chain));
    return all;
  };
  const auto predictor = [](const diagnosis::Predictor& row) -> Json {
    return {{"target", row.target},
            {"state", row.state},
            {"conditions", row.conditions},
            {"outcome", row.outcome},
            {"probability", row.probability},
            {"usual", row.usual},
            {"cases", row.cases}};
  };
  const auto strip = [](const diagnosis::Strip& row) -> Json {
    return {{"name", row.name}, {"time", list(row.by_time, index_or_null)}, {"event", row.by_event}};
  };
  const auto band = [](const diagnosis::Band& row) -> Json { return {{"hertz", row.hertz}, {"power", row.power}}; };
  const std::optional<diagnosis::Kinship>& kinship = behaviour.kinship;
  Json all = chain_json(behaviour.chain);
  all.update(
      Json{{"period_s", or_null(behaviour.period_s)},
           {"kind", behaviour.kind},
           {"sequences", behaviour.sequences},
           {"from_s", behaviour.from_s},
           {"to_s", behaviour.to_s},
           {"transforms", behaviour.transforms},
           {"ensemble", kinship ? Json{{"runs", behaviour.inputs.size()},
                                       {"belong_together", kinship->belong_together},
                                       {"p", kinship->p},
                                       {"outlier", or_null(kinship->outlier)}}
                                : Json()},
           {"phases", list(behaviour.phases, phase)},
           {"predictors", list(behaviour.predictors, predictor)},
           {"views", {{"sequences", list(behaviour.strips, strip)}, {"frequency", list(behaviour.spectrum, band)}}},
           {"warnings", behaviour.warnings}});
  return document(std::move(all));
}

std::string to_json(const diagnosis::Scaling& scaling) {
  const auto point = [&](const diagnosis::Prediction& row) -> Json {
    Json at = Json::object();
    for (std::size_t i = 0; i < row.at.size(); ++i) at[scaling.parameters[i]] = row.at[i];
    return {{"at", at}, {"value", row.value}, {"low", row.low}, {"high", row.high}};
  };
  const auto law = [&](const diagnosis::Law& row) -> Json {
    return {{"name", row.name},        {"formula", row.formula},      {"predictions", list(row.predictions, point)},
            {"group", row.group},      {"error", or_null(row.error)}, {"measured", list(row.measured, point)},
            {"warnings", row.warnings}};
  };
  const auto takeover = [](const diagnosis::Takeover& row) -> Json {
    return {{"group", row.group}, {"parameter", row.parameter}, {"at", row.at}, {"from", or_null(row.from)},
            {"to", row.to},       {"measured", row.is_measured}};
  };
  std::vector<std::string> warnings = scaling.warnings;
  for (const std::string& warning : scaling.laws.front().warnings)
    warnings.push_back(scaling.laws.front().name + ": " + warning);
  return document({{"parameters", scaling.parameters},
                   {"runs", scaling.runs},
                   {"models", list(scaling.laws, law)},
                   {"takeovers", list(scaling.takeovers, takeover)},
                   {"warnings", warnings}});
}

std::string to_json(const diagnosis::Comparison& comparison) {
  const auto before = [&](std::size_t i) { return finding_json(comparison.before.findings[i]); };
  const auto after = [&](std::size_t i) { return finding_json(comparison.after.findings[i]); };
  const auto left = [&](const std::pair<std::size_t, std::size_t>& pair) {
    Json one = after(pair.second);
    one["before_gain_s"] = comparison.before.findings[pair.first].gain_s;
    return one;
  };
  const auto change = [](const diagnosis::DeviceChange& one) -> Json {
    return {{"what", one.is_gap ? "gap" : "kernel"},
            {"name", one.name},
            {"before_s", one.before_s},
            {"after_s", one.after_s}};
  };
  const auto run = [](const diagnosis::Diagnosis& side) {
    return side.run.paths.empty() ? Json() : run_json(side.run);
  };
  return document(
      {{"verdict", comparison.verdict},
       {"measure", comparison.measure},
       {"function", or_null(comparison.function)},
       {"gain_s", or_null(comparison.gain_s)},
       {"gain_low_s", or_null(comparison.gain_low_s)},
       {"gain_high_s", or_null(comparison.gain_high_s)},
       {"predicted_gain_s", or_null(comparison.predicted_s)},
       {"before_s", or_null(comparison.before_s)},
       {"after_s", or_null(comparison.after_s)},
       {"reason", or_null(comparison.reason)},
       {"pairs", comparison.pairs},
       {"iterations", comparison.iteration.empty() ? Json()
                                                   : Json{{"by", comparison.iteration},
                                                          {"before", comparison.iterations[0]},
                                                          {"after", comparison.iterations[1]}}},
       {"findings",
        {{"gone", list(comparison.gone, before)},
         {"new", list(comparison.added, after)},
         {"left", list(comparison.left, left)}}},
       {"steps", {{"before", steps_json(comparison.before.steps)}, {"after", steps_json(comparison.after.steps)}}},
       {"device_changes", list(comparison.device_changes, change)},
       {"next_bottleneck", comparison.after.findings.empty() ? Json() : after(0)},
       {"before", run(comparison.before)},
       {"after", run(comparison.after)},
       {"gate", gate_json(comparison.gate)},
       {"warnings", comparison.warnings}});
}

std::string to_json(const std::vector<store::StoredClaim>& claims) {
  const auto claim = [](const store::StoredClaim& row) -> Json {
    return {{"id", row.id},
            {"written", row.written},
            {"parent", or_null(row.parent)},
            {"kind", row.kind},
            {"statement", row.statement},
            {"verdict", row.verdict},
            {"estimate", or_null(row.estimate)},
            {"instrumentation", row.instrumentation},
            {"run", or_null(row.run)},
            {"arguments", row.arguments}};
  };
  return document({{"hypotheses", list(claims, claim)}});
}

}  // namespace culprit::report
