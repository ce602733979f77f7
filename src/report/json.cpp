#include <span>

#include "report/json_parts.hpp"

namespace culprit::report {
namespace {

Json site_json(const diagnosis::Site& site) {
  return {{"function", or_null(site.function)}, {"file", or_null(site.file)},
          {"line", line_or_null(site.line)},    {"stack", site.stack},
          {"module", or_null(site.module)},     {"source", or_null(site.source)},
          {"native", or_null(site.native)}};
}

Json share_json(const diagnosis::Share& share) {
  return {{"function", share.site.function},
          {"seconds", share.seconds},
          {"file", or_null(share.site.file)},
          {"line", line_or_null(share.site.line)}};
}

Json verification_json(const std::optional<diagnosis::Verification>& one) {
  if (!one) return {};
  return {{"verdict", one->verdict},
          {"predicted_s", or_null(one->predicted_s)},
          {"measured_s", or_null(one->measured_s)},
          {"delay_s", or_null(one->delay_s)},
          {"reason", one->reason}};
}

Json trial_json(const std::optional<diagnosis::Trial>& one) {
  if (!one) return {};
  return {{"command", one->command},         {"gain_s", one->gain_s},
          {"gain_low_s", one->gain_low_s},   {"gain_high_s", one->gain_high_s},
          {"same_output", one->same_output}, {"difference", or_null(one->difference)}};
}

Json best_json(const std::optional<diagnosis::BestValue>& best) {
  if (!best) return {};
  return {{"name", best->name}, {"value", best->value}, {"gain_s", best->gain_s}};
}

Json perturbation_json(const std::optional<diagnosis::Perturbation>& one) {
  return {{"checked", one.has_value()},
          {"disturbed", one ? Json(one->is_disturbed) : Json()},
          {"slowdown", one ? Json(one->slowdown) : Json()},
          {"period_s", one ? or_null(one->period_s) : Json()},
          {"base_period_s", one ? or_null(one->base_period_s) : Json()},
          {"spectral_distance", one ? Json(one->spectral_distance) : Json()},
          {"rejected", one ? Json(one->rejected) : Json()}};
}

Json claim_json(const diagnosis::Claim& claim) {
  return {{"statement", claim.statement},
          {"verdict", claim.verdict},
          {"values", by_name(claim.values)},
          {"reason", or_null(claim.reason)}};
}

Json efficiency_json(const std::optional<diagnosis::Efficiency>& efficiency) {
  if (!efficiency) return {};
  return {{"parallel", or_null(efficiency->parallel)},
          {"load_balance", or_null(efficiency->load_balance)},
          {"communication", or_null(efficiency->communication)},
          {"serialisation", or_null(efficiency->serialisation)},
          {"transfer", or_null(efficiency->transfer)}};
}

Json episode_json(const diagnosis::Episode& episode) {
  return {{"name", episode.name}, {"count", episode.count}, {"seconds", episode.seconds}};
}

Json effect_json(const diagnosis::Effect& effect) {
  const auto link = [](const diagnosis::Effect::Link& row) -> Json {
    return {{"victim", site_json(row.victim)}, {"victims", row.victims}, {"part", or_null(row.part)},
            {"cause", site_json(row.cause)},   {"causers", row.causers}, {"cause_part", or_null(row.cause_part)},
            {"reason", or_null(row.reason)},   {"seconds", row.seconds}, {"count", row.count}};
  };
  const auto use = [](const diagnosis::Effect::Use& row) -> Json {
    return {{"site", site_json(row.site)}, {"part", row.part}, {"locations", row.locations}, {"writes", row.writes}};
  };
  const auto of_aborts = [&](auto value) { return effect.kind == "abort" ? Json(value) : Json(); };
  return {{"kind", effect.kind},
          {"object", or_null(effect.object)},
          {"allocation", effect.allocation.function.empty() ? Json() : site_json(effect.allocation)},
          {"pattern", or_null(effect.pattern)},
          {"seconds", effect.seconds},
          {"count", effect.count},
          {"aborts", of_aborts(effect.aborts)},
          {"retries", of_aborts(effect.retries)},
          {"undone_s", of_aborts(effect.undone_s)},
          {"links", list(effect.links, link)},
          {"uses", list(effect.uses, use)}};
}

Json hang_json(const std::optional<diagnosis::Hang>& hang) {
  if (!hang) return {};
  const auto wait = [](const diagnosis::StuckWait& row) -> Json {
    return {{"text", row.text},
            {"locations", row.locations},
            {"call", or_null(row.call)},
            {"site", site_json(row.site)},
            {"object", or_null(row.object)},
            {"waits_for", row.waits_for},
            {"taken_at", row.taken_at.function.empty() ? Json() : site_json(row.taken_at)},
            {"seconds", row.seconds},
            {"in_cycle", row.in_cycle}};
  };
  return {{"kind", hang->kind},
          {"summary", hang->summary},
          {"advice", hang->advice},
          {"from_s", hang->from_s},
          {"waits", list(hang->waits, wait)}};
}

Json device_json(const diagnosis::Device& device) {
  const auto times = [](const std::vector<diagnosis::NamedTime>& rows, const char* key) {
    return list(rows,
                [&](const diagnosis::NamedTime& row) -> Json { return {{key, row.name}, {"seconds", row.seconds}}; });
  };
  return {{"name", device.name},
          {"busy_s", device.busy_s},
          {"span_s", device.span_s},
          {"idle", times(device.idle, "cause")},
          {"kernels", times(device.kernels, "name")},
          {"halving_gain_s", or_null(device.halving_gain_s)}};
}

Json dismissal_json(const diagnosis::Dismissal& one) {
  return {{"what", one.what},
          {"seconds", one.seconds},
          {"reason", one.reason},
          {"explained", one.is_explained},
          {"site", one.site.function.empty() ? Json() : site_json(one.site)}};
}

Json latency_json(const std::optional<diagnosis::Latency>& latency) {
  if (!latency) return {};
  const auto part = [](const diagnosis::Latency::Part& row) -> Json {
    return {{"share", row.share},
            {"text", row.text},
            {"site", row.site.function.empty() ? Json() : site_json(row.site)},
            {"object", or_null(row.object)},
            {"cause", row.cause.function.empty() ? Json() : site_json(row.cause)}};
  };
  return {{"function", latency->function},   {"calls", latency->calls},
          {"p50_s", latency->p50_s},         {"p99_s", latency->p99_s},
          {"max_s", latency->max_s},         {"queued", latency->queued},
          {"own_p99_s", latency->own_p99_s}, {"slowest", list(latency->slowest, part)}};
}

Json core_time_json(const diagnosis::CoreTime& row) { return {{"use", row.use}, {"seconds", row.seconds}}; }

Json tables_json(const std::vector<diagnosis::Table>& tables) {
  Json all = Json::object();
  for (const diagnosis::Table& table : tables) {
    all[table.name] = list(table.rows, [&](const std::vector<diagnosis::Table::Cell>& row) {
      Json fields;
      for (std::size_t i = 0; i < row.size(); ++i) {
        const auto* text = std::get_if<std::string>(&row[i]);
        const auto* number = std::get_if<double>(&row[i]);
        fields[table.columns[i]] = text != nullptr ? or_null(*text) : number != nullptr ? Json(*number) : Json();
      }
      return fields;
    });
  }
  return all;
}

Json pattern_json(std::span<const diagnosis::Pattern> patterns) {
  if (patterns.empty()) return {};
  const diagnosis::Pattern& pattern = patterns.front();
  const auto explanation = [](const diagnosis::Explanation& row) -> Json {
    return {{"kind", row.kind},
            {"share", row.share},
            {"lost_s", row.lost_s},
            {"text", row.text},
            {"advice", or_null(row.advice)},
            {"gain_s", or_null(row.gain_s)},
            {"finding", index_or_null(row.finding)}};
  };
  const auto recommendation = [](const diagnosis::Recommendation& row) -> Json {
    return {{"parameter", row.parameter}, {"current", row.current}, {"best", row.best}, {"gain_s", row.gain_s}};
  };
  const auto node = [](const diagnosis::Inference& row) -> Json {
    return {{"name", row.name},        {"parent", index_or_null(row.parent)},
            {"level", row.level},      {"condition", row.condition},
            {"holds", row.holds},      {"lost_s", or_null(row.lost_s)},
            {"measured", row.measured}};
  };
  return {{"name", pattern.name},
          {"description", or_null(pattern.title)},
          {"given", pattern.is_given},
          {"lost_s", pattern.title.empty() ? Json() : Json(pattern.lost_s)},
          {"explanations", list(pattern.explanations, explanation)},
          {"recommendations", list(pattern.recommendations, recommendation)},
          {"formula", or_null(pattern.formula)},
          {"formula_values", or_null(pattern.formula_values)},
          {"roles", by_name(pattern.roles)},
          {"metrics", by_name(pattern.metrics)},
          {"inference", list(pattern.inferences, node)},
          {"inner", pattern_json(patterns.subspan(1))}};
}

Json search_json(const diagnosis::Search& search) {
  const auto hypothesis = [](const diagnosis::Hypothesis& row) -> Json {
    return {{"why", row.why},
            {"where", or_null(row.where)},
            {"when", span_json(row.from_s, row.to_s)},
            {"verdict", row.verdict},
            {"value", or_null(row.value)},
            {"threshold", or_null(row.threshold)},
            {"parent", index_or_null(row.parent)},
            {"reason", or_null(row.reason)}};
  };
  const auto step = [](const diagnosis::Step& row) -> Json {
    return {{"goal", row.goal},
            {"method", row.method},
            {"rule", row.rule},
            {"subject", or_null(row.subject)},
            {"outcome", row.outcome},
            {"ordered_by", or_null(row.order)},
            {"rejected", or_null(row.rejected)},
            {"parent", index_or_null(row.parent)}};
  };
  const auto experiment = [](const diagnosis::Experiment& row) -> Json {
    return {{"name", row.name},         {"run", or_null(row.run)}, {"command", row.command},
            {"measures", row.measures}, {"reused", row.is_reused}, {"bytes", row.bytes}};
  };
  return {{"methodology", search.methodology},
          {"requirements", search.requirements},
          {"runs", search.runs},
          {"experiments", list(search.experiments, experiment)},
          {"data_bytes", search.data_bytes},
          {"hypotheses", list(search.hypotheses, hypothesis)},
          {"steps", list(search.steps, step)}};
}

}  // namespace

Json finding_json(const diagnosis::Finding& finding) {
  Json cause = site_json(finding.cause);
  cause["locations"] = finding.locations;
  cause["object"] = or_null(finding.object);
  return {{"kind", finding.kind},
          {"summary", finding.summary},
          {"explanation", finding.explanation},
          {"advice", finding.advice},
          {"symptom", site_json(finding.symptom)},
          {"cause", cause},
          {"breakdown", list(finding.breakdown, share_json)},
          {"when", span_json(finding.from_s, finding.to_s)},
          {"phase", or_null(finding.phase)},
          {"lost_s", finding.lost_s},
          {"gain_s", finding.gain_s},
          {"gain_low_s", finding.gain_low_s},
          {"gain_high_s", finding.gain_high_s},
          {"at_least", finding.is_at_least},
          {"p99_gain_s", or_null(finding.p99_gain_s)},
          {"step", finding.step ? Json{{"now_s", finding.step->now_s}, {"fixed_s", finding.step->fixed_s}} : Json()},
          {"gain_alone_s", finding.gain_alone_s},
          {"together_with", finding.together_with},
          {"joint_gain_s", or_null(finding.joint_gain_s)},
          {"explained_by", finding.explained_by},
          {"in_pattern", or_null(finding.in_pattern)},
          {"evidence", finding.is_inferred ? "inferred" : "observed"},
          {"verified", verification_json(finding.verified)},
          {"tried", trial_json(finding.tried)}};
}

Json run_json(const diagnosis::Run& run) {
  return {{"id", or_null(run.id)},
          {"wall_s", run.wall_s},
          {"locations", run.location_names.size()},
          {"events", run.events},
          {"messages", run.messages},
          {"complete", run.complete},
          {"exit_status", or_null(run.exit_status)},
          {"death", or_null(run.death)},
          {"command", run.command},
          {"location_names", run.location_names},
          {"ranks", run.ranks},
          {"unmatched_messages", run.unmatched_messages},
          {"cores", run.cores},
          {"coverage", run.coverage},
          {"sampler", or_null(run.sampler)},
          {"format", run.format},
          {"overhead", or_null(run.overhead)},
          {"overhead_method", run.overhead ? Json(run.is_overhead_measured ? "measured" : "estimated") : Json()},
          {"lost_records", run.lost_records}};
}

std::string to_json(const diagnosis::Diagnosis& diagnosis) {
  Json efficiency = efficiency_json(diagnosis.efficiency);
  efficiency["mpi"] = efficiency_json(diagnosis.efficiency.mpi);
  efficiency["threads"] = efficiency_json(diagnosis.efficiency.threads);
  const auto progress = [&](const diagnosis::Progress& row) -> Json {
    const auto rate = [&](double wall_s) {
      return wall_s > 0 ? Json(static_cast<double>(row.count) / wall_s) : Json();
    };
    return {
        {"name", row.name},
        {"count", row.count},
        {"per_s", rate(diagnosis.run.wall_s)},
        {"fixed_per_s", diagnosis.combined_gain_s ? rate(diagnosis.run.wall_s - *diagnosis.combined_gain_s) : Json()}};
  };
  const auto region = [](const diagnosis::Region& row) -> Json {
    return {{"name", row.name},
            {"calls", or_null(row.calls)},
            {"inclusive_s", row.inclusive_s},
            {"exclusive_s", row.exclusive_s},
            {"inclusive_outermost_s", row.outermost_s.value_or(row.inclusive_s)}};
  };
  const auto location = [](const diagnosis::LocationTimes& row) -> Json {
    return {{"waiting_s", row.waiting_s}, {"blame_s", row.blame_s}, {"critical_path_s", row.critical_path_s}};
  };
  const auto wait = [](const diagnosis::Wait& row) -> Json {
    return {{"kind", row.kind}, {"site", site_json(row.site)}, {"seconds", row.seconds}};
  };
  return document({{"run", run_json(diagnosis.run)},
                   {"verdict", diagnosis.verdict},
                   {"hang", hang_json(diagnosis.hang)},
                   {"warnings", diagnosis.warnings},
                   {"findings", list(diagnosis.findings, finding_json)},
                   {"combined_gain_s", or_null(diagnosis.combined_gain_s)},
                   {"combined_gain_low_s", or_null(diagnosis.combined_gain_low_s)},
                   {"combined_gain_high_s", or_null(diagnosis.combined_gain_high_s)},
                   {"best", best_json(diagnosis.best)},
                   {"dismissed", list(diagnosis.dismissed, dismissal_json)},
                   {"latency", latency_json(diagnosis.latency)},
                   {"core_time", list(diagnosis.core_time, core_time_json)},
                   {"devices", list(diagnosis.devices, device_json)},
                   {"steps", steps_json(diagnosis.steps)},
                   {"conclusive", diagnosis.conclusive},
                   {"gate", gate_json(diagnosis.gate)},
                   {"hypotheses", list(diagnosis.claims, claim_json)},
                   {"suspects", list(diagnosis.suspects,
                                     [](const auto& one) -> Json {
                                       return {{"function", one.first}, {"verified", verification_json(one.second)}};
                                     })},
                   {"perturbation", perturbation_json(diagnosis.perturbation)},
                   {"efficiency", efficiency},
                   {"critical_path", list(diagnosis.critical_path, share_json)},
                   {"blame", list(diagnosis.blame, share_json)},
                   {"waits", list(diagnosis.waits, wait)},
                   {"effects", list(diagnosis.effects, effect_json)},
                   {"by_location", list(diagnosis.by_location, location)},
                   {"regions", list(diagnosis.regions, region)},
                   {"phases", list(diagnosis.phases, episode_json)},
                   {"states", list(diagnosis.states, episode_json)},
                   {"progress", list(diagnosis.progress, progress)},
                   {"tables", tables_json(diagnosis.tables)},
                   {"pattern", pattern_json(diagnosis.patterns)},
                   {"search", search_json(diagnosis.search)}});
}

std::string to_json(const diagnosis::Search& search) { return document({{"search", search_json(search)}}); }

std::string to_json(const Recorded& recorded) {
  return document({{"run",
                    {{"id", or_null(recorded.id)},
                     {"wall_s", recorded.wall_s},
                     {"complete", recorded.complete},
                     {"exit_status", or_null(recorded.exit_status)}}},
                   {"recording", recorded.recording},
                   {"bytes", recorded.bytes},
                   {"warnings", recorded.warnings}});
}

std::string to_json(const Exported& exported) {
  return document({{"format", exported.format}, {"path", exported.path}, {"warnings", exported.warnings}});
}

std::string to_json(const std::vector<store::StoredRun>& runs, const std::vector<store::Note>& notes) {
  const auto note = [](const store::Note& row) -> Json { return {{"written", row.written}, {"text", row.text}}; };
  const auto finding = [](const store::StoredFinding& row) -> Json {
    return {{"kind", row.kind},          {"summary", row.summary},         {"function", or_null(row.function)},
            {"file", or_null(row.file)}, {"line", line_or_null(row.line)}, {"gain_s", row.gain_s}};
  };
  const auto run = [&](const store::StoredRun& row) -> Json {
    return {{"id", row.id},
            {"started", row.started},
            {"command", row.command},
            {"recording", row.recording.string()},
            {"wall_s", or_null(row.wall_s)},
            {"exit_status", or_null(row.exit_status)},
            {"note", or_null(row.note)},
            {"experiment", or_null(row.experiment)},
            {"bytes", or_null(row.bytes)},
            {"verdict", or_null(row.verdict)},
            {"findings", row.is_diagnosed ? list(row.findings, finding) : Json()}};
  };
  return document({{"runs", list(runs, run)}, {"notes", list(notes, note)}});
}

std::string to_json(const std::vector<Check>& checks) {
  const auto check = [](const Check& row) -> Json {
    return {{"name", row.name}, {"status", row.status}, {"detail", row.detail}};
  };
  return document({{"checks", list(checks, check)}});
}

}  // namespace culprit::report
