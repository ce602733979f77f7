#include "solver/hypotheses/suspects.hpp"

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "symbols/symbolizer.hpp"

namespace culprit::solver {
namespace {

using trace::LocationId;
using trace::StackId;
using Kind = wire::Delay::Kind;

/// A shorter one costs more than it should, and sets off a wake-up for each call.
constexpr Ns shortest_delay = 200 * microsecond;
/// Calls that block for less than this are delayed by spinning, since a sleep so short is too inexact.
constexpr Ns shortest_slept_call = 2 * shortest_delay;
/// A call that was too quick to time still takes this long.
constexpr Ns shortest_call = microsecond / 2;
/// A larger function is delayed whole, even if the cause is only inlined in it.
constexpr std::uint64_t largest_scanned = 1U << 16U;
const Ns timer_period = second / wire::Plan().slow_hz;

void set_ranges(const std::string& path, analysis::Intervals ranges, wire::Delay& delay) {
  ranges = analysis::unite(std::move(ranges));
  for (Ns gap = 1; ranges.size() >= delay.ranges.size(); gap *= 2) {
    for (auto& range : ranges) range.second += gap;
    ranges = analysis::unite(std::move(ranges));
  }
  for (std::size_t i = 0; const auto& [begin, end] : ranges)
    delay.ranges[i++] = {static_cast<std::uint64_t>(begin), static_cast<std::uint64_t>(end)};
  // The file's name alone will do unless the program loads it through a link.
  const std::string name = path.size() < delay.module.size() ? path : std::string(base_name(path));
  name.copy(delay.module.data(), delay.module.size() - 1);
}

std::string function_at(symbols::Symbolizer& names, std::uint64_t address, std::size_t depth) {
  const std::vector<symbols::SourceFrame> frames = names.frames_at(address);
  return depth < frames.size() ? frames[frames.size() - 1 - depth].function : "";
}

}  // namespace

Suspect::Suspect(const Experiment& main, StackId cause) : main_(main) {
  const trace::Code& code = main.recording.trace.code;
  if (!cause) return;
  if (code.site(cause) != cause) find_calls(cause);
  if (!sightings_.empty()) return;
  delay_.kind = Kind::in_code;
  find_samples(code.function_of(code.site(cause)));
  find_code(code.function_of(code.site(cause)));
}

void Suspect::find_calls(StackId cause) {
  const trace::Trace& trace = main_.recording.trace;
  const trace::Code& code = trace.code;
  std::set<trace::FrameId> callers;
  bool makes_tasks = false;
  std::set<StackId> stacks;
  for (const LocationId id : trace.locations.ids()) {
    for (const trace::Call& call : trace.timelines[id].calls.all()) {
      if (!call.stack || call.implied || code.function_of(call.stack) != code.function_of(cause) ||
          code.line_of(call.stack) != code.line_of(cause))
        continue;
      // Of OpenMP's calls only the creation of a task is delayed, and its line is that of the task's body.
      const bool is_openmp = call.paradigm == trace::Paradigm::openmp;
      if (call.count == 0 || (is_openmp && (call.action != trace::Action::notify ||
                                            trace.objects[call.object].wait != trace::WaitKind::task_wait)))
        continue;
      makes_tasks |= is_openmp;
      sightings_.push_back({id, call.begin, call.count});
      stacks.insert(call.stack);
      weight_ += call.count;
      folded_ += call.folded ? call.count : 0;
      // A wrapper may have frames of its own.
      StackId caller = code.caller(call.stack);
      while (caller &&
             code.function(code.function_of(caller)).module == code.function(code.function_of(call.stack)).module)
        caller = code.caller(caller);
      if (caller) callers.insert(code.frame_id(caller));
    }
  }
  if (sightings_.empty()) return;
  Ns blocked = 0;
  for (const analysis::CallTotal& one : main_.analysis.calls) {
    if (!stacks.contains(one.call.stack) || one.call.implied || one.count == 0) continue;
    time_ += one.own_time() + one.sampled_sync;
    blocked += one.blocks() ? one.time.off_core : 0;
  }
  time_ = std::max(time_, weight_ * shortest_call);
  delay_.kind = is_most_of(blocked, time_) && time_ / weight_ > shortest_slept_call ? Kind::by_sleep : Kind::at_calls;
  if (makes_tasks) return find_code(code.function_of(code.site(cause)));
  std::map<std::uint32_t, analysis::Intervals> by_module;
  for (const trace::CodeAddress& one : trace.addresses) {
    if (callers.contains(one.frame)) by_module[one.module].emplace_back(one.address - 1, one.address + 1);
  }
  if (!by_module.empty())
    set_ranges(main_.recording.modules[by_module.begin()->first], by_module.begin()->second, delay_);
}

void Suspect::find_samples(trace::FunctionId function) {
  const trace::Trace& trace = main_.recording.trace;
  for (const LocationId id : trace.locations.ids()) {
    for (const trace::Sample& sample : trace.timelines[id].samples) {
      if (sample.kind == trace::SampleKind::faults || trace.code.function_of(trace.code.site(sample.stack)) != function)
        continue;
      sightings_.push_back({id, sample.time, sample.weight});
      weight_ += sample.weight;
    }
    for (const auto& [item, time] : main_.analysis.profiles[id]) {
      const bool is_on_core = item.activity <= analysis::Activity::transfer;
      time_ += is_on_core && trace.code.function_of(trace.code.site(item.stack)) == function ? time : 0;
    }
  }
  if (sightings_.empty()) time_ = 0;
}

void Suspect::find_code(trace::FunctionId function) {
  const trace::Trace& trace = main_.recording.trace;
  std::vector<trace::CodeAddress> seen;
  std::ranges::copy_if(trace.addresses, std::back_inserter(seen),
                       [&](const trace::CodeAddress& one) { return trace.code.frame(one.frame).function == function; });
  const std::string path = seen.empty() ? "" : main_.recording.modules[seen.front().module];
  const auto binary = symbols::Binary::open(path);
  if (!binary) return;
  symbols::Symbolizer names(binary, true);
  std::vector<std::uint64_t> starts = binary->function_starts();
  starts.push_back(binary->end_address());
  std::set<std::pair<std::uint64_t, std::uint32_t>> done;
  analysis::Intervals ranges;
  for (const trace::CodeAddress& one : seen) {
    const auto next = std::ranges::upper_bound(starts, one.address);
    if (one.module != seen.front().module || next == starts.begin() || next == starts.end() ||
        !done.emplace(*next, one.depth).second)
      continue;
    const std::uint64_t first = *std::prev(next);
    if (one.depth == 0 || *next - first > largest_scanned) ranges.emplace_back(first, *next);
    const std::string name = function_at(names, one.address, one.depth);
    for (std::uint64_t at = first; one.depth > 0 && *next - first <= largest_scanned && at < *next; ++at) {
      if (function_at(names, at, one.depth) != name) continue;
      if (ranges.empty() || ranges.back().second != static_cast<Ns>(at)) ranges.emplace_back(at, at);
      ++ranges.back().second;
    }
  }
  set_ranges(path, std::move(ranges), delay_);
}

std::pair<Ns, std::int64_t> Suspect::amount_for(double factor) const {
  const Ns time = scaled(time_, factor);
  return {time,
          delay_.kind == Kind::in_code ? time_ / timer_period + 1 : std::clamp<Ns>(time / shortest_delay, 1, weight_)};
}

wire::Delay Suspect::delay_for(double factor) const {
  wire::Delay delay = delay_;
  delay.each_ns = std::max<Ns>(amount_for(factor).first / amount_for(factor).second, 1);
  if (delay.kind != Kind::in_code) delay.stride = weight_ / amount_for(factor).second;
  return delay;
}

Ns Suspect::slowdown(std::pair<Ns, std::int64_t> amount) const {
  // The parts stay whole, as in the run: members of a team that are delayed in different steps each hold the others up.
  analysis::Fix change;
  const std::int64_t parts = std::max<std::int64_t>(amount.second, 1);
  std::int64_t given = 0;
  Ns seen = 0;
  for (const Sighting& one : sightings_) {
    const std::int64_t due = portion(parts, seen += one.weight, weight_);
    if (due == given) continue;
    analysis::Delay delay{.at = one.location, .time = one.time};
    (delay_.kind == Kind::by_sleep ? delay.off_core : delay.on_core) =
        portion(amount.first, due - std::exchange(given, due), parts);
    change.emplace_back(delay);
  }
  // The replay cannot say who waits for a folded call. Where calls are that frequent, their partners take turns.
  return std::max(-analysis::predict(*main_.analysis.model, change).gain,
                  scaled(amount.first, ratio(folded_, weight_) * top_share()));
}

double Suspect::top_share() const {
  std::map<LocationId, Ns> weights;
  for (const Sighting& one : sightings_) weights[one.location] += one.weight;
  return ratio(value_at(weights, heaviest(weights)), weight_);
}

StackId stack_named(const Experiment& main, const std::string& name) {
  const trace::Code& code = main.recording.trace.code;
  std::map<StackId, Ns> times;
  for (const analysis::Profile& profile : main.analysis.profiles) {
    for (const auto& [item, time] : profile) {
      StackId at = analysis::is_busy(item.activity) ? item.stack : StackId();
      while (at && !is_named(code.name_of(at), name)) at = code.caller(at);
      if (at) times[item.stack] += time;
    }
  }
  return heaviest(times);
}

}  // namespace culprit::solver
