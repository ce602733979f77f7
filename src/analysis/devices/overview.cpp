#include "analysis/devices/overview.hpp"

#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

/// By Idleness: the report's words, and the state of waste in knowledge/account.clp.
constexpr std::array<std::pair<const char*, const char*>, 9> idleness_names{{{"data loading", "starved"},
                                                                             {"synchronisation", "starved"},
                                                                             {"pageable copies", "starved"},
                                                                             {"host code", "starved"},
                                                                             {"small launches", "starved"},
                                                                             {"launch latency", "launch-latency"},
                                                                             {"another device", "ranks"},
                                                                             {"unknown", "unlaunched"},
                                                                             {"warm-up", "warm-up"}}};
static_assert(idleness_names.size() == static_cast<std::size_t>(Idleness::warm_up) + 1);

/// Steps that cover less of the focus than this are those of a host that runs ahead, and the device's take longer.
constexpr double least_paced_share = 0.8;

std::vector<diagnosis::NamedTime> list_times(const std::map<std::string, Ns>& times) {
  std::vector<diagnosis::NamedTime> rows;
  for (const auto& [name, time] : ranked(times)) rows.push_back({name, to_seconds(time)});
  return rows;
}

std::optional<diagnosis::Steps> measure_steps(const Trace& trace) {
  std::vector<Ns> lengths;
  for (const trace::Iteration& one : trace.iterations) {
    if (one.begin >= trace.focus_begin) lengths.push_back(one.end - one.begin);
  }
  if (lengths.empty()) return std::nullopt;
  const auto count = static_cast<int>(lengths.size());
  const Ns focus = trace.end_of_focus() - trace.focus_begin;
  const bool is_paced = ratio(trace.iterations.back().end - trace.focus_begin, focus) >= least_paced_share;
  std::ranges::sort(lengths);
  return diagnosis::Steps{count, static_cast<int>(trace.iterations.size()) - count,
                          to_seconds(is_paced ? (lengths[(count - 1) / 2] + lengths[count / 2]) / 2 : focus / count)};
}

/// The mean over the devices. A starved one also keeps the others waiting.
std::vector<Waste> measure_device_waste(const RunSummary& run) {
  const DeviceUse& use = run.device_use;
  std::map<std::string, Ns> times;
  std::map<std::string, std::map<StackId, Ns>> stacks;
  for (const IdleTime& one : use.idle) {
    if (one.cause == Idleness::warm_up) continue;
    const char* state = idleness_names[static_cast<std::size_t>(one.cause)].second;
    times[state] += one.time;
    stacks[state][one.stack] += one.time;
  }
  for (const DeviceTimes& one : use.times) {
    times["ranks"] += one.waiting;
    times["exposed"] += one.transferring;
  }
  times["warm-up"] = run.trace.focus_begin * std::ssize(use.times);
  std::vector<Waste> rows;
  for (const auto& [state, time] : ranked(times)) {
    if (time > 0) rows.push_back({state, time / std::ssize(use.times), heaviest(stacks[state])});
  }
  return rows;
}

}  // namespace

void write_devices(const RunSummary& run, Analysis& analysis) {
  const Trace& trace = run.trace;
  const DeviceUse& use = run.device_use;
  if (use.times.empty()) return;
  Table<DeviceId, std::map<std::string, Ns>> idle(use.times.size());
  Table<DeviceId, std::map<std::string, Ns>> work(use.times.size());
  std::map<std::string, std::set<StackId>> stacks;
  for (const IdleTime& one : use.idle) {
    if (one.is_in_span) idle[one.device][idleness_names[static_cast<std::size_t>(one.cause)].first] += one.time;
  }
  for (const OperationTime& one : use.operations) {
    work[one.device][trace.code.name_of(one.stack)] += one.time;
    stacks[trace.code.name_of(one.stack)].insert(one.stack);
  }
  std::map<std::string, Ns> on_path;
  for (const auto& [item, time] : run.critical_path) {
    if (const std::string name = trace.code.name_of(item.stack);
        stacks.contains(name) && stacks[name].contains(item.stack))
      on_path[name] += time;
  }
  std::map<std::string, Ns> halving_gains;
  const Ns focus = run.judged_time();
  Ns busy = 0;
  for (const DeviceTimes& times : use.times) {
    diagnosis::Device& device = analysis.devices.emplace_back(
        diagnosis::Device{trace.devices[times.id].name, to_seconds(times.busy), to_seconds(times.span),
                          list_times(idle[times.id]), list_times(work[times.id])});
    busy += times.working() + times.transferring;
    std::map<std::string, Ns> own = on_path;
    std::erase_if(own, [&](const auto& one) { return !work[times.id].contains(one.first); });
    if (own.empty() || ratio(times.working() + times.transferring, focus) < run.settings.saturated_device) continue;
    device.kernels = list_times(own);
    const auto [gain, is_new] = halving_gains.try_emplace(device.kernels.front().name);
    if (is_new)
      gain->second = predict(*run.model, {Scale{{.parts = {Part::call}, .stacks = stacks[gain->first]}, 1.0 / 2}}).gain;
    device.halving_gain_s = to_seconds(gain->second);
  }
  analysis.steps = measure_steps(trace);
  analysis.waste = measure_device_waste(run);
  analysis.measures["gpus"] = static_cast<double>(use.times.size());
  analysis.measures["gpu-share"] = ratio(busy, focus * std::ssize(use.times));
  if (!analysis.critical_path.empty())
    analysis.measures["top-gain"] = to_seconds(value_at(halving_gains, analysis.critical_path.front().site.function));
}

}  // namespace culprit::analysis
