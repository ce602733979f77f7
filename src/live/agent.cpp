#include "live/agent.hpp"

#include <fmt/format.h>

#include <atomic>

#include "base/text.hpp"
#include "record/clocks.hpp"
#include "record/job.hpp"
#include "record/machine.hpp"
#include "record/switch_price.hpp"

namespace culprit::live {
namespace {

/// The budget is shared out like this, and the rest is a margin.
constexpr double probes_share = 0.6;
constexpr double samples_share = 0.12;
constexpr double looks_share = 0.4;  ///< Of one core of ours, which is the program's loss only if it uses all cores.
constexpr double switches_share = 0.3;
/// The rate of context switches is judged over this long.
constexpr Ns pacing_time = 50 * millisecond;
/// Changing the sampling rate opens its events anew, so it is left alone unless it is off by this factor.
constexpr std::uint32_t rate_step = 3;
constexpr Ns settling_time = 20 * millisecond;
/// Processes mostly start early, so the gap between surveys grows with the session's age.
constexpr Ns age_over_agent_survey_gap = 8;
/// A process that starts late is still found within this, if surveys are cheap.
constexpr Ns longest_agent_survey_gap = 200 * millisecond;
/// For this long a program is starting: surveys may cost more, and a job's ranks may be yet to appear.
constexpr Ns start_up_time = second;
/// After that, surveys take at most one part in this many of our time.
constexpr Ns survey_gap_over_cost = 100;
/// A wrapper that has started nothing after this long is itself the program.
constexpr Ns wrapper_patience = 200 * millisecond;
/// A thorough session samples and looks this many times as often.
constexpr int thorough_factor = 2;
/// Fewer samples name no function in time. Prime, so that it keeps step with no cycle.
constexpr double fewest_samples_per_s = 11.0;
/// More samples add cost and no insight. Prime too.
constexpr double most_samples_per_s = 997.0;
/// One look counts for at most this many times the usual, so that a slow one does not space out the rest.
constexpr double most_look_cost_rise = 2;
/// With this added, so that the usual cost can grow from nothing.
constexpr Ns look_cost_floor = 50 * microsecond;
/// The usual cost of a look is a running mean over about this many.
constexpr double look_cost_memory = 8;
/// Looks come no closer than this in a thorough session, however cheap they are.
constexpr Ns shortest_thorough_pause_ms = 2;
/// The same for any other session, which is to stay in the background.
constexpr Ns shortest_pause_ms = 5;
/// However dear looks are, an interval needs a few.
constexpr Ns longest_look_pause = 100 * millisecond;

std::atomic<std::uint16_t> agents{0};

}  // namespace

Agent::Agent(pid_t root, Settings settings) : root_(root), settings_(std::move(settings)), serial_(++agents) {
  record::raise_file_limit();
  survey();
}

Agent::~Agent() { close(); }

void Agent::allow_changes() {
  settings_.is_read_only = false;
  if (sampler_) sampler_->allow_stops();
}

void Agent::open() {
  for (Subject* subject : subjects()) {
    if (!settings_.is_read_only) {
      subject->probes.withdraw();
    } else if (subject->probes.has_leftovers()) {
      notes_.push_back(
          fmt::format("Process {0} has the probes of a Culprit that was killed. 'culprit watch --pid {0} --probes "
                      "--for 0.1s' takes "
                      "them out.",
                      subject->process.id()));
    }
  }
}

void Agent::find_crashes() {
  for (auto descendant = descendants_.begin(); descendant != descendants_.end();) {
    auto& [name, exit] = descendant->second;
    const auto entry = entries_.find(descendant->first);
    if ((entry != entries_.end() && entry->second.subject->process.is_alive()) || !exit.has_ended()) {
      ++descendant;
      continue;
    }
    if (crash_.empty() && is_crash(exit.status().value_or(0)))
      crash_ = describe_death(fmt::format("The program's process {} ({})", descendant->first, name), exit.status());
    descendant = descendants_.erase(descendant);
  }
}

void Agent::close() {
  measures_.clear();
  if (sampler_) sampler_->stop();
  // A child that was forked since the last survey has the probes too.
  for (int round = 0; round < 2 && !settings_.is_read_only; ++round) {
    for (auto& [id, entry] : entries_) {
      try {
        entry.gauges.clear();
        if (entry.subject->process.is_alive()) entry.subject->probes.withdraw();
      } catch (const Gone&) {
        continue;
      } catch (const std::exception& error) {
        notes_.push_back(fmt::format("Probes are left in process {}, where they do no harm: {}", id, error.what()));
      }
    }
    for (const pid_t id : round == 0 ? record::family_of(root_) : std::vector<pid_t>()) admit(id);
  }
  find_crashes();
  entries_.clear();
}

void Agent::admit(pid_t id) {
  if (entries_.contains(id) || refused_.contains(id) || (id != root_ && borrows_memory(id))) return;
  try {
    auto subject = std::make_unique<Subject>(id, serial_, settings_.max_overhead * probes_share, settings_.rhythm);
    subject->image.refresh(subject->process);
    const std::string name = subject->image.name();
    const auto number_in = [&](const char* variable) { return record::number_in_environment(id, variable); };
    const record::PlaceInJob place = record::place_in_job(number_in);
    subject->member = {record::host_name(), name, id, place.rank};
    subject->job_ranks = place.ranks;
    subject->local_ranks = number_in("OMPI_COMM_WORLD_LOCAL_SIZE").value_or(number_in("MPI_LOCALNRANKS").value_or(0));
    constexpr std::array<std::string_view, 9> wrappers{"sh",   "bash",    "dash", "zsh",    "env",
                                                       "time", "timeout", "ssh",  "culprit"};
    subject->is_wrapper = record::is_job_launcher(name) || std::ranges::count(wrappers, name) > 0;
    if (subject->image.modules().empty()) return;
    entries_[id].subject = std::move(subject);
    if (id != root_) descendants_.insert_or_assign(id, Descendant{name, ExitWatch(id)});
  } catch (const Gone&) {
    return;
  } catch (const Error& error) {
    if (status_of(id, "State").empty()) return;
    refused_.insert(id);
    notes_.push_back(fmt::format("Process {} is left out: {}", id, error.what()));
  }
}

void Agent::survey() {
  std::erase_if(entries_, [&](const auto& pair) {
    const Entry& entry = pair.second;
    if (entry.subject->process.is_alive()) return false;
    for (auto& [text, gauge] : entry.gauges) last_readings_.push_back(gauge->take());
    if (!entry.subject->probes.costs().empty()) last_costs_ = entry.subject->probes.costs();
    return true;
  });
  find_crashes();
  const Ns begin = monotonic_now();
  for (const pid_t id : record::family_of(root_)) admit(id);
  for (auto& [id, entry] : entries_) {
    Subject& subject = *entry.subject;
    const bool has_changed = subject.image.refresh(subject.process) || subject.relocated == 0;
    if (!has_changed || !subject.image.is_relocated()) continue;
    if (subject.relocated == 0) subject.relocated = monotonic_now();
    if (sampler_) sampler_->introduce(id, subject.image);
    entry.failures.clear();
  }
  const Ns now = monotonic_now();
  next_survey_ = now + std::max(std::min((now - begun_) / age_over_agent_survey_gap, longest_agent_survey_gap),
                                now - begun_ > start_up_time ? survey_gap_over_cost * (now - begin) : 0);
}

std::vector<Subject*> Agent::subjects() const {
  std::vector<Subject*> all;
  const bool only_wrappers = entries_.size() == 1 && monotonic_now() - begun_ > wrapper_patience;
  for (const auto& [id, entry] : entries_) {
    Subject& subject = *entry.subject;
    if (subject.relocated != 0 && subject.is_in(only_) &&
        (!subject.is_wrapper || (only_wrappers && !record::is_job_launcher(subject.member.name))))
      all.push_back(&subject);
  }
  return all;
}

std::uint32_t Agent::usual_rate() const {
  const double affordable = settings_.max_overhead * samples_share * second / record::sample_price;
  return static_cast<std::uint32_t>(std::clamp(affordable * (settings_.is_thorough ? thorough_factor : 1),
                                               fewest_samples_per_s, most_samples_per_s)) |
         1U;
}

void Agent::pace_sampler(Ns now, double busy) {
  if (now - paced_ < pacing_time) return;
  const Ns allowed = scaled(now - std::exchange(paced_, now), settings_.max_overhead * switches_share * busy);
  const std::int64_t switches = std::exchange(switches_, 0);
  std::uint32_t rate = usual_rate();
  while (rate >= rate_step * fewest_samples_per_s && switches * record::switch_price(rate) > allowed)
    rate = rate / rate_step | 1U;
  if (rate < sampler_->per_second() || rate > sampler_->per_second() * (rate_step + 1) ||
      (rate > sampler_->per_second() && switches == 0))
    sampler_->change_rate(record::family_of(root_), rate);
}

Sampler& Agent::sampler() {
  if (sampler_) return *sampler_;
  // Before sampling starts, whose timers would spoil the calibration.
  if (settings_.sampler != wire::Sampler::timer) record::switch_price(usual_rate());
  paced_ = monotonic_now();
  const auto screen = [this](pid_t id, wire::Registers& registers, Ns weight) {
    const auto entry = entries_.find(id);
    return entry == entries_.end() || entry->second.subject->probes.screen(registers, weight);
  };
  sampler_ = std::make_unique<Sampler>(record::family_of(root_), settings_.sampler, usual_rate(), screen);
  if (may_stop()) sampler_->allow_stops();
  if (!may_stop() && !sampler_->has_perf())
    notes_.emplace_back(
        "The system refuses perf events, and attaching only reads, so where the threads run was not recorded. With "
        "--sampler timer or --probes, Culprit stops each for a moment to see.");
  for (const auto& [id, entry] : entries_) sampler_->introduce(id, entry.subject->image);
  return *sampler_;
}

void Agent::equip(Entry& entry) {
  for (const std::string& measure : measures_) {
    if (entry.gauges.contains(measure) || entry.failures.contains(measure) ||
        !entry.subject->is_in(parse_measure(measure).focus))
      continue;
    try {
      auto gauge = std::make_unique<Gauge>(measure, *entry.subject, notes_);
      entry.gauges[measure] = std::move(gauge);
    } catch (const Unknown& error) {
      entry.failures[measure] = {error.what(), true};
    } catch (const Error& error) {
      entry.failures[measure] = {error.what(), false};
    }
  }
}

void Agent::look(Entry& entry, Ns interval) {
  Subject& subject = *entry.subject;
  const Ns spent = subject.probes.spent();
  subject.probes.update();
  subject.overhead += subject.probes.spent() - spent;
  subject.interval = interval;
  if (sampler_) subject.sightings = subject.threads.look(*sampler_);
  for (auto& [text, gauge] : entry.gauges) gauge->add(sampler_.get());
  for (const Sighting& sighting : subject.sightings) {
    if (!sighting.is_parked)
      tally_[{sighting.activity, sampler_->route(sighting.sample.stack).site_name(), sighting.object_name}] += interval;
  }
}

Ns Agent::poll() {
  const Ns cpu_before = record::read_clock(CLOCK_THREAD_CPUTIME_ID);
  if (monotonic_now() >= next_survey_) survey();
  const std::vector<Subject*> all = subjects();
  bool needs_samples = on_look != nullptr;
  for (const Subject* subject : all) {
    Entry& entry = entries_[subject->process.id()];
    equip(entry);
    needs_samples |= std::ranges::any_of(entry.gauges, [](const auto& pair) { return pair.second->needs_samples(); });
    needs_samples |= !subject->probes.costs().empty() && settings_.sampler != wire::Sampler::timer;
  }
  if (needs_samples) sampler();
  if (!needs_samples && measures_.empty()) sampler_.reset();
  const std::vector<wire::SampleRow> none;
  const std::vector<wire::SampleRow>& samples = sampler_ ? sampler_->drain() : none;
  const Ns now = monotonic_now();
  const Ns interval = now - std::exchange(looked_, now);
  double busy = 0;
  std::int64_t switches = 0;
  for (Subject* subject : all) {
    try {
      if (!sampler_) subject->sightings.clear();
      look(entries_[subject->process.id()], interval);
      busy += static_cast<double>(std::ranges::count(subject->sightings, false, &Sighting::is_blocked));
      for (const Sighting& sighting : subject->sightings) switches += sighting.runs;
    } catch (const Gone&) {
      subject->sightings.clear();
      next_survey_ = 0;
    }
  }
  if (on_look) on_look(samples);

  // Reading names for the first time is slow, and says nothing about the next look.
  const auto cost = static_cast<double>(record::read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
  own_cost_ += (std::min(cost, most_look_cost_rise * own_cost_ + look_cost_floor) - own_cost_) / look_cost_memory;
  const auto cores = static_cast<double>(record::allowed_cores(0).size());
  Ns sampling = std::ssize(samples) * record::sample_price;
  if (sampler_ && sampler_->has_perf()) {
    sampling += switches * record::switch_price(sampler_->per_second());
    switches_ += switches;
    pace_sampler(now, std::clamp(busy, 1.0, cores));
  }
  const double taken =
      (busy >= cores ? cost / cores : 0) + static_cast<double>(sampling) / std::clamp(busy, 1.0, cores);
  for (Subject* subject : all) subject->overhead += static_cast<Ns>(taken);
  const double pause = std::clamp<double>(
      own_cost_ / (settings_.max_overhead * looks_share * (settings_.is_thorough ? thorough_factor : 1)),
      (settings_.is_thorough ? shortest_thorough_pause_ms : shortest_pause_ms) * millisecond, longest_look_pause);
  // Uneven pauses keep the looks out of step with the program.
  dice_ = dice_ * 1664525 + 1013904223;
  return static_cast<Ns>(pause * (0.5 + (dice_ >> 8U) / double{1U << 24U}));
}

void Agent::enable(const std::string& measure) {
  const Measure parsed = parse_measure(measure);
  if (parsed.asks_for_probes()) allow_changes();
  if (parsed.needs_probes() && settings_.is_read_only)
    throw Error(fmt::format(
        "'{}' needs probes in the program's libraries, and attaching only reads unless you say so. Give --probes.",
        measure));
  measures_.insert(measure);
  bool is_found = false;
  Failure failure{fmt::format("no process is in the focus of '{}'. Check its host, process or rank.", measure), true};
  for (const Subject* subject : subjects()) {
    Entry& entry = entries_[subject->process.id()];
    equip(entry);
    is_found |= entry.gauges.contains(measure);
    if (entry.failures.contains(measure) && failure.is_unknown) failure = entry.failures[measure];
  }
  if (!is_found && failure.is_unknown) throw Unknown(failure.message);
  if (!failure.is_unknown) throw Error(failure.message);
}

void Agent::read(Reply& reply) {
  poll();
  reply.readings = std::exchange(last_readings_, {});
  for (auto& [id, entry] : entries_) {
    for (auto& [text, gauge] : entry.gauges) reply.readings.push_back(gauge->take());
    std::ranges::copy(entry.subject->probes.costs(), std::back_inserter(reply.probes));
  }
  if (reply.probes.empty()) reply.probes = last_costs_;
  for (const auto& [key, time] : std::exchange(tally_, {}))
    reply.resources.push_back({activity_names[static_cast<std::size_t>(std::get<0>(key))], std::get<1>(key),
                               std::get<2>(key), to_seconds(time)});
}

void Agent::describe(Reply& reply) const {
  std::set<int> ranks;
  int expected = 0;
  bool has_launcher = false;
  for (const auto& [id, entry] : entries_) {
    const Subject& subject = *entry.subject;
    has_launcher |= record::is_job_launcher(subject.member.name);
    if (subject.is_wrapper || subject.relocated == 0 || monotonic_now() - subject.relocated < settling_time) continue;
    ranks.insert(subject.member.rank);
    expected = std::max(expected, subject.local_ranks);
    reply.job_ranks = std::max(reply.job_ranks, subject.job_ranks);
    reply.is_pending |= entry.point && entry.point->is_pending();
    if (entry.point) reply.iteration = std::max(reply.iteration, entry.point->due());
  }
  for (const Subject* subject : subjects()) {
    if (subject->process.is_alive())
      reply.members.emplace_back(subject->member).threads = threads_of(subject->process.id());
  }
  reply.is_ready = has_launcher
                       ? std::ssize(ranks) >= std::max(expected, 1)
                       : !ranks.empty() || (!reply.members.empty() && monotonic_now() - begun_ > start_up_time);
}

Reply Agent::handle(const Request& request) {
  using Verb = Request::Verb;
  Reply reply;
  try {
    switch (request.verb) {
      case Verb::open: open(); break;
      case Verb::enable: enable(request.text); break;
      case Verb::disable:
        measures_.erase(request.text);
        for (auto& [id, entry] : entries_) entry.gauges.erase(request.text);
        poll();
        break;
      case Verb::read: read(reply); break;
      case Verb::describe: break;
      case Verb::check:
      case Verb::set:
      case Verb::hold:
      case Verb::release: change(request, reply); break;
      case Verb::close: close(); break;
      default: debug(request, reply); break;
    }
  } catch (const Unknown& error) {
    std::tie(reply.error, reply.is_unknown) = std::pair(error.what(), true);
  } catch (const Error& error) {
    reply.error = error.what();
  }
  describe(reply);
  reply.notes = std::exchange(notes_, {});
  return reply;
}

}  // namespace culprit::live
