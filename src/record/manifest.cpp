#include "record/manifest.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/private_files.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "wire/sealed.hpp"

namespace culprit::wire {

NLOHMANN_JSON_SERIALIZE_ENUM(Sampler, {{Sampler::automatic, "auto"},
                                       {Sampler::perf, "perf"},
                                       {Sampler::timer, "timer"},
                                       {Sampler::none, "none"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CodeRange, begin, end)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plan, families, sites, delay_ns, duration_ns, max_bytes, sampler, fast_hz, slow_hz,
                                   fast_for_ns, faults_per_sample, stack_bytes, registers, burst_calls, calls_per_s,
                                   fold_ns)

}  // namespace culprit::wire

namespace culprit::record {

NLOHMANN_JSON_SERIALIZE_ENUM(Ending, {{Ending::running, "running"},
                                      {Ending::exited, "exited"},
                                      {Ending::signalled, "signalled"},
                                      {Ending::window_over, "window_over"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, command, host, started_unix_s, boot, namespace_lead_ns, realtime_lead_ns,
                                   window_origin_ns, plan, process, cores, machine_cores, quota_cores, begin_ns, end_ns,
                                   ending, exit_status, event_bytes, window_stride, detail_until_ns, lost_records,
                                   lost_samples, throttled_ns, fault_cost_ns, launcher_cpu_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Prices, clock_ns, usage_ns, switch_ns, start_ns, start_faults)

namespace {

constexpr const char* format_name = "culprit-recording";
constexpr std::size_t largest_manifest = 8U << 20U;
constexpr int oldest_recording_version = 2;
constexpr int deepest_manifest = 8;

bool is_plausible(const Prices& prices) {
  const auto is_price = [](Ns time) { return time >= 0 && time < millisecond; };
  return is_price(prices.clock_ns) && is_price(prices.usage_ns) && is_price(prices.switch_ns) && prices.start_ns >= 0 &&
         prices.start_ns <= Prices::dearest_start && prices.start_faults >= 0 &&
         prices.start_faults <= Prices::most_faults;
}

bool is_plausible(const Manifest& manifest) {
  const auto is_time = [](Ns time) { return time >= 0 && time < Ns{1} << 60; };
  const auto is_lead = [](Ns time) { return time > -(Ns{3} << 60) && time < Ns{3} << 60; };
  return is_lead(manifest.namespace_lead_ns) && is_lead(manifest.realtime_lead_ns) &&
         is_lead(manifest.window_origin_ns) && manifest.window_origin_ns <= manifest.begin_ns &&
         is_time(manifest.begin_ns) && is_time(manifest.end_ns) && is_time(manifest.detail_until_ns) &&
         is_time(manifest.fault_cost_ns) && manifest.fault_cost_ns < second && manifest.cores > 0 &&
         manifest.window_stride > 0 && manifest.quota_cores >= 0 && is_time(manifest.launcher_cpu_ns) &&
         is_time(manifest.idle_ns.value_or(0)) && (!manifest.prices || is_plausible(*manifest.prices));
}

/// The first release stored only a warning's words, which were always one of a few.
diagnosis::Warning with_code(const std::string& text) {
  if (contains(text, "cannot be seen")) return {"static-program", text};
  if (contains(text, "stopped early")) return {"stopped-early", text, diagnosis::Warning::whole_run};
  if (contains(text, "not recorded")) return {"waits-unrecorded", text, diagnosis::Warning::whole_run};
  return {text.substr(0, text.find_first_of("(:,")), text};
}

void read_warnings(const nlohmann::json& json, Manifest& manifest) {
  const std::vector<std::string> texts = json.at("warnings");
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const nlohmann::json* detail = json.contains("warning_codes") ? &json.at("warning_codes").at(i) : nullptr;
    manifest.warnings.push_back(detail == nullptr
                                    ? with_code(texts[i])
                                    : diagnosis::Warning{detail->at("code"), texts[i], detail->at("doubt")});
  }
}

}  // namespace

bool write_manifest(const Path& folder, const Manifest& manifest) {
  nlohmann::json json = manifest;
  json["warnings"] = json["warning_codes"] = nlohmann::json::array();
  for (const diagnosis::Warning& warning : manifest.warnings) {
    json["warnings"].push_back(warning.text);
    json["warning_codes"].push_back({{"code", warning.code}, {"doubt", warning.doubt}});
  }
  if (manifest.prices) json["prices"] = *manifest.prices;
  if (manifest.idle_ns) json["idle_ns"] = *manifest.idle_ns;
  if (manifest.speed_spread > 0) json["speed_spread"] = manifest.speed_spread;
  if (manifest.plan.only_thread != 0) json["plan"]["only_thread"] = manifest.plan.only_thread;
  json["plan"]["max_overhead"] = manifest.plan.max_overhead;
  if (manifest.is_attached) json["attached"] = true;
  if (!manifest.arena.empty()) json["arena"] = manifest.arena;
  if (!manifest.clients.empty()) json["clients"] = manifest.clients;
  if (!manifest.timed_function.empty()) json["timed_function"] = manifest.timed_function;
  if (keeps_secrets()) json["command_kept"] = true;
  json["format"] = format_name;
  json["version"] = wire::format_version;
  return replace_private_file(folder / wire::manifest_file,
                              json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

Manifest read_manifest(const Path& folder) {
  const Path file = folder / wire::manifest_file;
  const auto text = read_file(file, largest_manifest);
  if (!text) {
    throw Error(
        fmt::format("{} is not a recording: cannot read {} in it ({}). Give a folder that 'culprit record' wrote.",
                    folder.string(), wire::manifest_file, system_cause()));
  }
  const auto damaged = [&](std::string_view cause) {
    return Error(
        fmt::format("{} is damaged: {}. Copy the recording again, or record the program again.", file.string(), cause));
  };
  try {
    const auto json = nlohmann::json::parse(*text, [&](int depth, auto /*event*/, auto& /*value*/) {
      if (depth > deepest_manifest) throw damaged("it is nested too deeply");
      return true;
    });
    if (json.at("format") != format_name) throw damaged("it does not describe a Culprit recording");
    const int version = json.at("version");
    if (version < oldest_recording_version) {
      throw Error(fmt::format("{} has format version {}, which no release of Culprit wrote. Record the program again.",
                              folder.string(), version));
    }
    if (version > wire::format_version) {
      throw Error(fmt::format("{} has format version {}, and this Culprit reads up to {}. Use a newer Culprit.",
                              folder.string(), version, wire::format_version));
    }
    auto manifest = json.get<Manifest>();
    manifest.plan.only_thread = json.at("plan").value("only_thread", 0U);
    manifest.plan.max_overhead = json.at("plan").value("max_overhead", 0.0);
    manifest.is_attached = json.value("attached", false);
    manifest.arena = json.value("arena", "");
    manifest.clients = json.value("clients", std::vector<std::string>());
    manifest.timed_function = json.value("timed_function", "");
    if (json.contains("prices")) manifest.prices = json.at("prices").get<Prices>();
    if (json.contains("idle_ns")) manifest.idle_ns = json.at("idle_ns").get<Ns>();
    manifest.speed_spread = json.value("speed_spread", 0.0);
    read_warnings(json, manifest);
    // An earlier Culprit masked nothing.
    if (!json.value("command_kept", false)) manifest.command = masked(manifest.command);
    // An unknown name would otherwise be read as the first.
    if (json.at("ending") != nlohmann::json(manifest.ending) ||
        json.at("plan").at("sampler") != nlohmann::json(manifest.plan.sampler)) {
      throw damaged("its ending or its sampler is not one that Culprit writes");
    }
    if (!is_plausible(manifest)) throw damaged("a time or a count in it is impossible");
    return manifest;
  } catch (const nlohmann::json::parse_error& error) {
    throw damaged(fmt::format("it is cut short or is not JSON at byte {}", error.byte));
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();
    throw damaged(cause.substr(cause.find(' ') + 1));
  }
}

}  // namespace culprit::record
