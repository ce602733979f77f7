// Carnival's communication analysis, with a cache line for a page. A sample that stalls on a line is explained by the
// nearest write to it from another core. What the stall costs comes from the machine's calibration.

#include <cmath>

#include "analysis/effects/effect.hpp"
#include "base/sort.hpp"
#include "base/statistics.hpp"

namespace culprit::analysis {
namespace {

using trace::Access;
using Accesses = std::vector<const Access*>;

constexpr std::uint64_t line_bytes = 64;
/// In sampling periods: how far around a sample it is looked at what its thread and the others were doing.
constexpr Ns reach = 12;
/// Also in sampling periods: how far a rival's access to the same line may be, and how near its thread's samples must
/// be to show that it ran at the same time.
constexpr Ns rival_reach = 4 * reach;
constexpr Ns beside_reach = 2;
/// Of the samples that fit in that reach, this many show a rival that ran throughout.
constexpr Ns samples_beside = 3;
/// A rival was at the object at the time if its nearest access is within this many of its usual intervals.
constexpr Ns most_rival_intervals = 3;
/// A writer is sampled at its store less often than a reader at its stall, by up to this factor.
constexpr Ns stalls_per_write = 4;
/// A calibrated loop that is slowed by less than this factor is within what two runs of one loop show.
constexpr double least_slowdown = 1.1;
/// Keeps the calibrated loop that is most like the program's from having all the weight.
constexpr double weight_smoothing = 0.01;
/// Bytes are truly shared if more than one in this many repeated samples of an address is from another thread.
constexpr std::int64_t repeats_per_foreign = 10;
/// With a line of its own, a thread still needs at least this share of its time.
constexpr double least_time_left = 0.02;
constexpr std::size_t most_uses = 24;
/// Lines of code store every few instructions if this share of their samples is at the contended line.
constexpr double least_storing_share = 0.04;
/// Such loops have been measured to lose half of their time or more. Where samples do not show it, no more is assumed.
constexpr double most_unseen_stalls = 0.55;

bool overlaps(const Access& a, const Access& b) {
  return a.address < b.address + b.size && b.address < a.address + a.size;
}

bool counts_reference(const trace::Code& code, StackId stack) {
  return has_beneath(code, stack, symbols::Role::takes_reference) ||
         has_beneath(code, stack, symbols::Role::drops_reference);
}

std::map<std::pair<std::uint64_t, std::uint64_t>, Accesses> by_line(const Trace& trace) {
  std::map<std::pair<std::uint64_t, std::uint64_t>, Accesses> lines;
  for (const Access& access : trace.accesses) {
    if (!access.faults) lines[{access.space, access.address / line_bytes}].push_back(&access);
  }
  return lines;
}

/// The CPU time that the location's samples stand for in an interval.
Ns sampled_in(const Trace& trace, LocationId id, Ns from, Ns to) {
  const auto& samples = trace.timelines[id].samples;
  Ns time = 0;
  for (auto one = std::ranges::lower_bound(samples, from, {}, &trace::Sample::time);
       one != samples.end() && one->time <= to; ++one)
    time += one->kind == trace::SampleKind::work ? one->weight : 0;
  return time;
}

/// Of the time at an access, the share that a line of its own would save. `stalled` is that time's share of the loop's.
double saved_share(const trace::Host& host, const Access& access, double stalled) {
  double sum = 0;
  double weights = 0;
  for (const trace::SharingCost& cost : host.sharing_costs) {
    const Ns at_access = cost.shared - std::min(cost.work, cost.alone);
    if (cost.writes != access.writes || cost.is_atomic != access.is_atomic || at_access <= 0) continue;
    const double weight = 1 / (weight_smoothing + std::pow(ratio(at_access, cost.shared) - stalled, 2));
    sum += cost.shared > scaled(cost.alone, least_slowdown) ? weight * ratio(cost.shared - cost.alone, at_access) : 0;
    weights += weight;
  }
  return weights > 0 ? std::min(sum / weights, 1.0) : 0;
}

bool are_on_one_core(const Trace& trace, const Access& a, const Access& b) {
  const trace::Location& one = trace.locations[a.location];
  const trace::Location& other = trace.locations[b.location];
  const trace::Process& process = trace.process_of(a.location);
  if ((a.core != 0 && a.core == b.core) || trace.hosts[process.host].cores == 1) return true;
  if (one.cores > 1 || other.cores > 1) return false;
  // A thread whose affinity was never read has its process's.
  return one.cores == other.cores && one.cores == 1 ? one.first_core == other.first_core
                                                    : process.cores == 1 && one.process == other.process;
}

/// Whether different threads use the same bytes. Two samples of one address are then often from two threads, however
/// many addresses there are.
bool is_truly_shared(const Accesses& all) {
  std::map<std::pair<std::uint64_t, std::uint64_t>, const Access*> last;
  std::int64_t same = 0;
  std::int64_t other = 0;
  for (const Access* access : all) {
    const Access* before = std::exchange(last[{access->space, access->address}], access);
    if (before != nullptr) ++(before->location != access->location ? other : same);
  }
  return other * repeats_per_foreign > same;
}

/// A line that is written, and from then on only read elsewhere, moves once. That costs nothing worth measuring.
std::optional<Instance> find_cold_start(const Trace& trace, const Accesses& line) {
  const auto first_read = std::ranges::find(line, false, &Access::writes);
  if (first_read == line.begin() || std::any_of(first_read, line.end(), std::mem_fn(&Access::writes)))
    return std::nullopt;
  const Access& write = **std::prev(first_read);
  const auto found = std::find_if(first_read, line.end(), [&](const Access* read) {
    return read->location != write.location && !are_on_one_core(trace, *read, write);
  });
  if (found == line.end()) return std::nullopt;
  const Access& read = **found;
  return Instance{overlaps(read, write) ? "true_sharing" : "false_sharing",
                  std::min(read.object, write.object),
                  read.location,
                  read.stack,
                  write.location,
                  write.stack,
                  "",
                  read.time,
                  read.time,
                  0,
                  1,
                  read.part,
                  write.part};
}

class Explainer {
 public:
  explicit Explainer(const Trace& trace) : trace_(trace) {
    for (const Access& access : trace.accesses) {
      if (!access.faults) by_object_[access.object].push_back(&access);
    }
    for (const auto& [object, all] : by_object_) is_true_[object] = is_truly_shared(all);
  }

  void explain(const Accesses& line, std::vector<Instance>& instances) {
    for (const Access* access : line) {
      if (access->weight > 0) explain(line, *access, instances);
    }
  }

 private:
  void explain(const Accesses& line, const Access& access, std::vector<Instance>& instances) {
    const Ns from = access.time - reach * access.weight;
    const Ns to = access.time + reach * access.weight;
    const auto around = [&](const Accesses& all, Ns begin, Ns end) {
      return std::ranges::subrange(std::ranges::lower_bound(all, begin, {}, &Access::time),
                                   std::ranges::upper_bound(all, end, {}, &Access::time));
    };
    const auto is_rival = [&](const Access* other) {
      return other->location != access.location && (other->writes || access.writes) &&
             !are_on_one_core(trace_, access, *other);
    };
    // A writer is the better explanation, and then the nearest.
    const auto distance = [&](const Access* other) {
      return std::tuple(!is_rival(other), !other->writes, std::abs(other->time - access.time));
    };
    const Access* rival = std::ranges::min(
        around(line, access.time - rival_reach * access.weight, access.time + rival_reach * access.weight), {},
        distance);
    if (!is_rival(rival)) return;

    // Samples are too few to judge each of an array's lines, so the whole object is looked at.
    Ns stalled = 0;
    Ns rivalry = 0;
    Ns nearest = to - from;
    std::set<LocationId> rivals{rival->location};
    for (const Access* other : around(by_object_[access.object], from, to))
      stalled += other->location == access.location ? other->weight : 0;
    for (const Access* other : around(by_object_[rival->object], from, to)) {
      if (!is_rival(other)) continue;
      rivals.insert(other->location);
      rivalry += access.weight;
      nearest = std::min(nearest, std::abs(other->time - access.time));
    }
    Ns beside = 0;
    for (const LocationId id : rivals)
      beside += sampled_in(trace_, id, access.time - beside_reach * access.weight,
                           access.time + beside_reach * access.weight);
    // The others must have been at it at the time, and not just before; and a rare write moves the line only rarely.
    if (rivalry == 0 || nearest > std::max(beside_reach * access.weight,
                                           most_rival_intervals * portion(to - from, access.weight, rivalry)))
      return;
    const double together =
        std::min({ratio(beside, samples_beside * access.weight), ratio(stalls_per_write * rivalry, stalled), 1.0});
    const double saved = saved_share(trace_.hosts[trace_.process_of(access.location).host], access,
                                     std::min(ratio(stalled, sampled_in(trace_, access.location, from, to)), 1.0));
    // Each of many small objects has its count sampled too seldom to show that all threads use it.
    const bool is_true = overlaps(access, *rival) ||
                         (counts_reference(trace_.code, access.stack) && counts_reference(trace_.code, rival->stack)) ||
                         (is_true_[access.object] && rival->object == access.object && has_other_users(access));
    const Access& writer = rival->writes ? *rival : access;
    instances.push_back({is_true ? "true_sharing" : "false_sharing", std::min(access.object, rival->object),
                         access.location, access.stack, writer.location, writer.stack, "",
                         access.time - access.weight / 2, access.time + access.weight / 2,
                         scaled(access.weight, together * saved), 1, access.part, rival->part,
                         scaled(access.weight, together)});
  }

  /// An address that was seldom sampled is taken to be like the rest of its object.
  bool has_other_users(const Access& access) {
    const auto [entry, is_new] = has_others_.try_emplace({access.space, access.address, access.location});
    if (!is_new) return entry->second;
    std::int64_t own = 0;
    for (const Access* other : by_object_[access.object]) {
      if (other->space != access.space || !overlaps(access, *other)) continue;
      if (other->location != access.location) return entry->second = true;
      ++own;
    }
    return entry->second = own < reach;
  }

  const Trace& trace_;
  std::map<ObjectId, Accesses> by_object_;
  std::map<ObjectId, bool> is_true_;
  std::map<std::tuple<std::uint64_t, std::uint64_t, LocationId>, bool> has_others_;
};

std::vector<Instance> explain_sharing(const RunSummary& run) {
  std::vector<Instance> instances;
  Explainer explainer(run.trace);
  for (const auto& [key, line] : by_line(run.trace)) {
    explainer.explain(line, instances);
    if (const auto cold = find_cold_start(run.trace, line)) instances.push_back(*cold);
  }
  for (Instance& one : instances)
    std::tie(one.from, one.to) = std::pair(std::max<Ns>(one.from, 0), std::min(one.to, run.trace.duration));
  return instances;
}

std::string name_pattern(const Accesses& all, bool is_true) {
  std::set<LocationId> producers, consumers, updaters;
  Ns last_write = 0;
  Ns first_read = std::numeric_limits<Ns>::max();
  for (const Access* access : all) {
    (access->writes ? producers : consumers).insert(access->location);
    if (access->writes && access->reads) updaters.insert(access->location);
    if (access->writes) last_write = access->time;
    if (!access->writes) first_read = std::min(first_read, access->time);
  }
  std::erase_if(consumers, [&](LocationId id) { return producers.contains(id); });
  if (!consumers.empty() && last_write < first_read) return "cold start";
  if (is_true && updaters.size() > 1 && consumers.empty()) return "migratory";
  const std::string writing = producers.size() == 1 ? "single producer" : "multiple producers";
  return consumers.empty() ? writing : writing + (consumers.size() == 1 ? ", single consumer" : ", multiple consumers");
}

void list_uses(const Trace& trace, const Accesses& all, diagnosis::Effect& shown) {
  std::map<std::tuple<std::string, std::pair<FunctionId, int>, bool>, Accesses> alike;
  for (const Access* access : all)
    alike[{access->part, trace.code.line_of(access->stack), access->writes}].push_back(access);
  std::vector<Accesses> uses;
  uses.reserve(alike.size());
  for (auto& [key, own] : alike) uses.push_back(std::move(own));
  rank_by(uses, &Accesses::size);
  uses.resize(std::min(uses.size(), most_uses));
  sort_by(uses, [](const Accesses& own) { return own.front()->address; });
  for (const Accesses& own : uses) {
    std::set<int> locations;
    for (const Access* access : own) locations.insert(static_cast<int>(access->location.index));
    shown.uses.push_back({trace.code.describe(own.front()->stack),
                          own.front()->part,
                          {locations.begin(), locations.end()},
                          own.front()->writes});
  }
}

/// Writers in one function pay alike. Timers that fire together hide that: once one thread is interrupted, the other
/// has the line to itself until its own sample.
std::map<LocationId, Ns> even_out_writers(const RunSummary& run, const Accesses& all, std::map<LocationId, Ns> lost) {
  const LocationId worst = heaviest(lost);
  std::map<FunctionId, std::map<LocationId, Ns>> writes;
  std::map<FunctionId, Ns> of_worst;
  for (const Access* access : all) {
    if (access->writes) writes[run.site_function(access->stack)][access->location] = 0;
    if (access->writes && access->location == worst) of_worst[run.site_function(access->stack)] += access->weight;
  }
  if (of_worst.empty()) return lost;
  const FunctionId function = heaviest(of_worst);
  for (auto& [id, inside] : writes[function]) {
    for (const auto& [item, time] : run.profiles[id]) inside += run.site_function(item.stack) == function ? time : 0;
  }
  for (const auto& [id, inside] : writes[function])
    lost[id] = std::max(lost[id], std::min(lost[worst], portion(lost[worst], inside, writes[function][worst])));
  return lost;
}

/// A plain store waits in the store buffer, and holds up whichever instruction finds that full. So where a loop stores
/// to a contended line every few instructions, all of it is slowed, as the calibrated loop with the least work is.
void charge_storing_lines(const RunSummary& run, const Accesses& all, std::map<LocationId, Ns>& lost) {
  std::set<std::pair<FunctionId, int>> lines;
  std::map<LocationId, Ns> at_line;
  for (const Access* access : all) {
    if (access->writes && !access->is_atomic) lines.insert(run.trace.code.line_of(access->stack));
    at_line[access->location] += access->weight;
  }
  for (auto& [id, time] : lost) {
    const std::vector<trace::SharingCost>& costs = run.trace.hosts[run.trace.process_of(id).host].sharing_costs;
    const auto cost = std::ranges::find_if(costs, [](const trace::SharingCost& one) {
      return one.writes && !one.is_atomic && one.shared > scaled(one.alone, least_slowdown);
    });
    Ns storing = 0;
    for (const auto& [item, own] : run.profiles[id])
      storing += item.activity == Activity::user && lines.contains(run.trace.code.line_of(item.stack)) ? own : 0;
    if (cost == costs.end() || ratio(at_line[id], storing) < least_storing_share) continue;
    const double slowed = std::min(1 - ratio(cost->alone, cost->shared), most_unseen_stalls);
    time = std::max(time, scaled(storing, slowed));
  }
}

/// Of the two ends of a counted reference, the user has written only the one that takes it. Passing a plain reference
/// spares all the counting in that function, though few of many objects are sampled often enough to show their sharing.
void blame_copying(const RunSummary& run, const Accesses& all, Candidate& candidate, std::map<LocationId, Ns>& lost) {
  std::map<StackId, Ns> copies;
  for (const Access* access : all) {
    if (has_beneath(run.trace.code, access->stack, symbols::Role::takes_reference)) ++copies[access->stack];
  }
  if (copies.empty()) return;
  candidate.cause = heaviest(copies);
  candidate.breakdown.clear();
  candidate.measures["counts-references"] = 1;
  std::set<FunctionId> sites;
  for (const Access* access : all) {
    if (counts_reference(run.trace.code, access->stack)) sites.insert(run.site_function(access->stack));
  }
  for (auto& [id, time] : lost) {
    Ns counting = 0;
    for (const auto& [item, own] : run.profiles[id]) {
      if (item.activity == Activity::user && sites.contains(run.site_function(item.stack)) &&
          counts_reference(run.trace.code, item.stack))
        counting += own;
    }
    time = std::max(time, counting);
  }
}

void conclude_sharing(const RunSummary& run, EffectGroup& effect_group, std::vector<Candidate>& candidates) {
  const Trace& trace = run.trace;
  const bool is_true = effect_group.shown.kind == "true_sharing";
  Accesses all;
  std::uint64_t least_apart = line_bytes;
  for (const auto& [key, line] : by_line(trace)) {
    if (std::ranges::count(line, effect_group.object, &Access::object) == 0) continue;
    all.insert(all.end(), line.begin(), line.end());
    for (std::size_t i = 1; i < line.size(); ++i) {
      const auto [low, high] = std::minmax(line[i - 1]->address, line[i]->address);
      if (line[i - 1]->location != line[i]->location && low < high) least_apart = std::min(least_apart, high - low);
    }
  }
  sort_by(all, &Access::time);
  effect_group.shown.pattern = name_pattern(all, is_true);
  list_uses(trace, all, effect_group.shown);
  if (run.is_negligible(effect_group.exposed)) return;

  Candidate candidate = candidate_from(run, "sharing", effect_group);
  std::map<LocationId, Ns> lost = even_out_writers(run, all, effect_group.group.waiters);
  if (!is_true) charge_storing_lines(run, all, lost);
  if (is_true) blame_copying(run, all, candidate, lost);
  candidate.lost = std::max(candidate.lost, run.for_run(total(lost)));
  for (const auto& [id, time] : lost) {
    using enum Activity;
    // The time is a sum of samples, each of which also stands for its own cost.
    const Ns cpu = time_in(run.profiles[id], {user, kernel, spin, sync, fault, measuring});
    scale_work(candidate.fix, id, std::max(1 - ratio(time, cpu), least_time_left));
  }
  candidate.prediction = predict(*run.model, candidate.fix);
  const diagnosis::Effect::Link& first = effect_group.shown.links.front();
  const auto [part, other_part] = std::minmax(first.part, first.cause_part);
  const bool is_one_object =
      std::ranges::all_of(all, [&](const Access* access) { return access->object == effect_group.object; });
  candidate.words = {{"pattern", effect_group.shown.pattern}, {"first-part", part}, {"other-part", other_part}};
  if (trace.objects[effect_group.object].type == trace::ObjectType::variable && (is_true || !is_one_object))
    candidate.words["part"] = part == other_part || is_true ? first.part : part + ", " + other_part;
  candidate.measures.merge(Measures{{"exposed", to_seconds(run.for_run(effect_group.exposed))},
                                    {"is-true", is_true ? 1 : 0},
                                    {"bytes-apart", static_cast<double>(least_apart)},
                                    {"is-one-object", is_one_object ? 1 : 0}});
  candidates.push_back(std::move(candidate));
}

}  // namespace

const Effect line_transfers{explain_sharing, conclude_sharing};

}  // namespace culprit::analysis
