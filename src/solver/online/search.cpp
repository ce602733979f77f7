// W3 on a running program. Each hypothesis is tested on the intervals that pass after it is posed, and the first one in
// which it holds both refines it and, if the user allows probes, adds those that say who is behind it.

#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <cmath>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "live/session.hpp"
#include "live/transcript/holders.hpp"
#include "record/recorder.hpp"
#include "solver/workspace.hpp"
#include "symbols/known.hpp"

namespace culprit::solver {
namespace {

using live::Activity;
using live::Transcript;

constexpr Ns usual_length = 10 * second;
constexpr std::size_t most_hypotheses = 200;
/// Reading a large program's symbols can take all of a short --for. The search then goes on until it has this many.
constexpr std::size_t least_looks = 8;
constexpr double longest_overrun_s = 10;
/// A lock's holder is sampled at every this many looks.
constexpr std::size_t holder_stride = 4;
/// Without stops that takes long, so it is done more rarely once there are this many samples.
constexpr std::size_t enough_holder_samples = 32;
/// Counts and notes are not read at one instant, so this many calls may lack a note with none lost.
constexpr std::size_t most_unnoted_calls = 8;
/// Looks are rough, so what is this many times too small for a finding is still followed.
constexpr double finding_over_followed_share = 2;
/// A single sighting of an activity may be chance.
constexpr Ns least_sightings_to_follow = 2;

struct Node {
  rules::Fact why;
  std::map<std::string, std::string> resources;  ///< By axis.
  std::size_t axes_done = 0;
  bool is_refined = false;
  Ns time = 0;
  Ns whole = 0;
  double peak = 0;
  diagnosis::Hypothesis hypothesis;
};

/// Functions that wait, or that end waits. Those with an `op` are timed, and the others are only counted.
struct SyncFunctions {
  symbols::Role role;
  Activity activity;
  wire::Op op = wire::Op::none;
};
constexpr std::array<SyncFunctions, 7> sync_functions{{
    {symbols::Role::probed_barrier, Activity::barrier, wire::Op::barrier},
    {symbols::Role::probed_openmp, Activity::barrier},
    {symbols::Role::probed_mpi, Activity::message},
    {symbols::Role::probed_wait, Activity::handoff, wire::Op::futex_wait},
    {symbols::Role::probed_wake, Activity::handoff, wire::Op::futex_wake},
    {symbols::Role::probed_broadcast, Activity::handoff, wire::Op::broadcast},
    {symbols::Role::probed_system_call, Activity::handoff, wire::Op::other_io},
}};

/// One of them.
struct SyncFunction {
  std::string function;
  Activity activity;
  wire::Op op;
};

std::vector<SyncFunction> list_sync_functions() {
  std::vector<SyncFunction> all;
  for (const auto& [role, activity, op] : sync_functions) {
    for (const std::string_view name : symbols::functions_with(role)) all.push_back({std::string(name), activity, op});
  }
  return all;
}

/// The program runs on while rules load, so the judge has only those on hypotheses, unless the user's may need more.
std::vector<Path> knowledge_of_judge(const Request& request) {
  std::vector<Path> files = request.knowledge;
  const std::set<Path> needed{"modules.clp", "settings.clp", "vocabulary.clp",
                              "search.clp",  "goals.clp",    "hypotheses.clp"};
  if (request.search.knowledge.empty())
    std::erase_if(files, [&](const Path& file) {
      return !needed.contains(file.filename()) || file.parent_path().filename() == "control";
    });
  return files;
}

struct Follower {
  pid_t process = 0;
  SyncFunction sync;
  std::shared_ptr<live::Probe> probe;
  double calls = 0;
  Ns covered = 0;
};

class OnlineSearch {
 public:
  OnlineSearch(Workspace& work, live::Session& session)
      : work_(work),
        session_(session),
        agent_(*session.agent()),
        transcript_(agent_.sampler(), scaled(second, work.engine.global("longest-wake"))) {
    transcript_.has_probes = may_probe_;
    agent_.on_look = [this](const std::vector<wire::SampleRow>& samples) { look(samples); };
  }
  ~OnlineSearch() {
    if (session_.agent() != nullptr) agent_.on_look = nullptr;
  }
  OnlineSearch(const OnlineSearch&) = delete;
  OnlineSearch& operator=(const OnlineSearch&) = delete;

  void run(double length_s) {
    pose_kinds("", -1);
    const double interval_s = length_s * work_.engine.global("shortest-phase");
    const auto end_s = [&] { return length_s + (transcript_.looks().size() < least_looks ? longest_overrun_s : 0); };
    for (bool goes_on = true; goes_on && session_.now_s() < end_s() && !transcript_.is_full();) {
      const double from_s = session_.now_s();
      show_progress("watching the program", from_s / length_s);
      const std::size_t first = transcript_.looks().size();
      goes_on = session_.run_until(std::min(from_s + interval_s, end_s()));
      const live::Tick tick = session_.read();
      for (const auto& [measure, value] : tick.values) work_.counter.note(measure, value.number, tick.length_s);
      std::ranges::copy(tick.requests, std::back_inserter(agent_.sampler().sealer().rows().requests));
      looks_ = std::span(transcript_.looks()).subspan(first);
      for (std::size_t i = 0, posed = nodes_.size(); i < posed && !looks_.empty(); ++i) test(i, from_s);
    }
    probes_.clear();
    agent_.on_look = nullptr;
  }

  Transcript& transcript() { return transcript_; }

  void conclude() {
    diagnosis::Table table{"conclusions",
                           "Where the time goes, as far as the search narrowed it down:",
                           {"why", "share", "from_s", "to_s", "where", "calls a second"}};
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const diagnosis::Hypothesis& one = work_.online_hypotheses.emplace_back(nodes_[i].hypothesis);
      const auto is_deeper = [&](const Node& other) {
        return other.hypothesis.parent == static_cast<int>(i) && other.hypothesis.verdict == "confirmed" &&
               !other.resources.contains("location");
      };
      if (one.verdict != "confirmed" || nodes_[i].resources.contains("location") ||
          std::ranges::any_of(nodes_, is_deeper))
        continue;
      const auto calls = work_.counter.mean(fmt::format("calls_per_s({})", value_at(nodes_[i].resources, "code")));
      table.rows.push_back({one.why, one.value.value_or(0), one.from_s, one.to_s, one.where, {}});
      if (calls) table.rows.back().back() = format_count(std::llround(*calls));
    }
    if (!table.rows.empty()) work_.diagnosis.tables.push_back(std::move(table));
  }

 private:
  std::string resource_of(const Transcript::Entry& entry, const std::string& axis) {
    if (axis == "location") return fmt::format("thread {}", entry.thread);
    return axis == "object" ? transcript_.name_of(entry) : agent_.sampler().route(entry.stack).site_name();
  }

  /// In the latest interval: the time that a hypothesis is about, by its resources on an axis, and all the threads'
  /// time.
  std::pair<std::map<std::string, Ns>, Ns> split(const Node& node, const std::string& axis) {
    const std::vector<std::string> metrics = node.why.list("metrics");
    std::map<std::string, Ns> times;
    Ns whole = 0;
    for (const Transcript::Look& look : looks_) {
      for (const Transcript::Entry& entry : look.entries) {
        const auto matches = [&](const auto& wanted) { return resource_of(entry, wanted.first) == wanted.second; };
        if (entry.is_parked || (node.resources.contains("location") && !matches(*node.resources.find("location"))))
          continue;
        whole += look.to - look.from;
        if (std::ranges::count(metrics, live::activity_names[static_cast<std::size_t>(entry.activity)]) > 0 &&
            std::ranges::all_of(node.resources, matches))
          times[axis.empty() ? "" : resource_of(entry, axis)] += look.to - look.from;
      }
    }
    return {times, whole};
  }

  void pose(Node node, int parent) {
    std::vector<std::string> places;
    for (const char* axis : {"object", "code", "location"}) {
      if (node.resources.contains(axis)) places.push_back(node.resources[axis]);
    }
    node.hypothesis = {node.why.text("name"),
                       fmt::format("{}", fmt::join(places, ", ")),
                       session_.now_s(),
                       session_.now_s(),
                       "untested",
                       {},
                       {},
                       parent};
    if (nodes_.size() < most_hypotheses) nodes_.push_back(std::move(node));
  }

  bool pose_kinds(const std::string& of, int parent) {
    const std::size_t before = nodes_.size();
    for (const rules::Fact& why : judge_.facts("why")) {
      if (why.text("parent") == of) pose({why}, parent);
    }
    return nodes_.size() > before;
  }

  void refine(std::size_t number) {
    const Node node = nodes_[number];
    const std::string why = node.why.text("name");
    if (node.axes_done == 0 && pose_kinds(why, static_cast<int>(number))) return;
    if (may_probe_ && why == "cpu" && node.resources.contains("code")) count_calls(node.resources.at("code"));
    const std::vector<std::string> axes = node.why.list("axes");
    for (std::size_t i = node.axes_done, before = nodes_.size();
         i < axes.size() && axes[i] != "when" && nodes_.size() == before; ++i) {
      for (const auto& [resource, time] : ranked(split(node, axes[i]).first)) {
        Node narrower{node.why, node.resources, i + 1};
        narrower.resources[axes[i]] = resource;
        if (!resource.empty() && static_cast<double>(nodes_.size() - before) < judge_.global("most-refinements"))
          pose(narrower, static_cast<int>(number));
      }
    }
  }

  void test(std::size_t number, double from_s) {
    Node& node = nodes_[number];
    if (std::ranges::count(node.why.list("metrics"), "faults") > 0) return;
    const auto [times, whole] = split(node, "");
    const double now = ratio(total(times), whole);
    std::tie(node.time, node.whole, node.peak) =
        std::tuple(node.time + total(times), node.whole + whole, std::max(node.peak, now));
    for (const char* type : {"judgement", "measurement", "hypothesis"}) judge_.clear(type);
    judge_.add("hypothesis", {{{"id", "h"}, {"why", node.why.text("name")}, {"depth", 0.0}, {"from", 0.0}}});
    judge_.add("measurement", {{{"hypothesis", "h"}, {"value", ratio(node.time, node.whole)}, {"peak", node.peak}}});
    judge_.run();
    diagnosis::Hypothesis& hypothesis = node.hypothesis;
    for (const rules::Fact& fact : judge_.facts("judgement"))
      std::tie(hypothesis.verdict, hypothesis.value, hypothesis.threshold) =
          std::tuple(fact.text("verdict"), fact.number("value"), fact.number("threshold"));
    const bool holds = hypothesis.verdict == "confirmed";
    if (!holds || now >= hypothesis.threshold) hypothesis.to_s = session_.now_s();
    if (!holds || std::exchange(node.is_refined, true)) return;
    hypothesis.from_s = from_s;
    refine(number);
  }

  void count_calls(const std::string& function) {
    try {
      session_.enable(fmt::format("calls_per_s({})", function));
    } catch (const Error&) {
      return;  // It has no symbol, and the samples stand.
    }
  }

  /// A kind of wait that costs enough for a finding gets the probes that show its other end.
  void follow_waits(const std::vector<live::Subject*>& subjects) {
    for (const Transcript::Entry& entry : transcript_.looks().back().entries)
      seen_[entry.activity] += entry.is_parked ? 0 : 1;
    for (const auto& [activity, count] : seen_) {
      if (count < least_sightings_to_follow || ratio(count, total(seen_)) < least_share_ ||
          !followed_.insert(activity).second)
        continue;
      if (!may_probe_) continue;
      for (live::Subject* subject : subjects) {
        for (const SyncFunction& sync : list_sync_functions()) {
          const unsigned wants = sync.op != wire::Op::none ? live::notes | live::times : live::counts;
          for (const live::Definition& one :
               sync.activity == activity ? subject->image.functions(sync.function) : std::vector<live::Definition>()) {
            if (!one.is_clone())
              probes_.push_back(
                  {subject->process.id(), sync, subject->probes.add(sync.function, {{one.address()}}, wants)});
          }
        }
      }
    }
  }

  void read_calls(const live::Subject& subject, Follower& follower) {
    const live::Probe& probe = *follower.probe;
    const auto& [function, activity, op] = follower.sync;
    if ((follower.covered += probe.covered) > 0)
      transcript_.calls_per_s[activity] += follower.calls / to_seconds(follower.covered);
    if (op != wire::Op::none && follower.covered > 0) transcript_.set_traced(activity, !probe.was_rationed);
    for (const auto& [thread, passage] : probe.passages) {
      follower.calls += passage.calls;
      if (op != wire::Op::none && passage.calls > static_cast<double>(passage.notes.size() + most_unnoted_calls))
        transcript_.set_traced(activity, false);
      for (const live::Note& note : passage.ended) {
        const bool is_raw = op == wire::Op::other_io;
        const std::uint64_t command = note.arguments[2] & FUTEX_CMD_MASK;
        if (is_raw && note.arguments[0] != SYS_futex) continue;
        const wire::Op raw = command == FUTEX_WAKE ? note.arguments[3] > 1 ? wire::Op::broadcast : wire::Op::futex_wake
                                                   : wire::Op::futex_wait;
        transcript_.add_call(subject, thread, is_raw ? raw : op, probe.spots.front().address,
                             note.arguments[is_raw ? 1 : 0], note);
      }
    }
  }

  void look(const std::vector<wire::SampleRow>& samples) {
    const std::vector<live::Subject*> subjects = agent_.subjects();
    transcript_.add(subjects, samples);
    holders_.match(samples, transcript_);
    if (transcript_.looks().empty()) return;
    transcript_.calls_per_s.clear();
    ++turn_;
    for (const live::Subject* subject : subjects) {
      for (Follower& follower : probes_) {
        if (follower.process == subject->process.id()) read_calls(*subject, follower);
      }
      if (followed_.contains(Activity::lock) && turn_ % holder_stride == 0) sample_holder(*subject);
    }
    follow_waits(subjects);
  }

  /// Only a sample that is taken while it surely holds the lock tells what the others wait for.
  void sample_holder(const live::Subject& subject) {
    std::vector<const live::Sighting*> waiters;
    for (const live::Sighting& seen : subject.sightings) {
      const auto holder = std::ranges::find(subject.sightings, seen.awaited, &live::Sighting::thread);
      if (seen.activity == Activity::lock && holder != subject.sightings.end() && !holder->is_blocked)
        waiters.push_back(&seen);
    }
    if (waiters.empty()) return;
    const live::Sighting& waiter = *waiters[turn_ / holder_stride % waiters.size()];
    if (!may_probe_ && agent_.sampler().has_perf()) {
      const std::size_t known = transcript_.holders[{subject.process.id(), waiter.object}].size();
      if (turn_ / holder_stride % (1 + known / enough_holder_samples) == 0) holders_.follow(subject, waiter.object);
      return;
    }
    try {
      const auto sample = agent_.sampler().peek(
          subject.process, waiter.awaited, [&] { return subject.threads.holder_of(waiter.object) == waiter.awaited; });
      if (sample) transcript_.holders[{subject.process.id(), waiter.object}].push_back(sample->stack);
    } catch (const Error&) {
      followed_.erase(Activity::lock);
    }
  }

  Workspace& work_;
  live::Session& session_;
  live::Agent& agent_;
  bool may_probe_ = work_.request.search.may_probe;
  Transcript transcript_;
  live::HolderSampler holders_;
  rules::Engine judge_{knowledge_of_judge(work_.request), work_.request.search.knowledge};
  std::vector<Node> nodes_;
  std::span<const Transcript::Look> looks_;
  double least_share_ = judge_.global("least-gain-share") / finding_over_followed_share;
  std::map<Activity, Ns> seen_;
  std::set<Activity> followed_;
  std::vector<Follower> probes_;
  std::size_t turn_ = 0;
};

live::Settings settings_for(const Workspace& work) {
  const Request& request = work.request;
  const bool names_function = std::ranges::any_of(work.counter.measures(), [](const std::string& measure) {
    return live::parse_measure(measure).asks_for_probes();
  });
  return {.max_overhead = request.search.max_overhead.value_or(live::Settings().max_overhead),
          .sampler = request.plan.sampler,
          .is_thorough = true,
          .is_read_only = !request.search.may_probe && !names_function};
}

/// Only the end of the program's life was seen, so even one that has exited leaves a recording of a stretch.
void note_ending(const live::Session& session, record::Manifest& manifest, diagnosis::Run& run) {
  run.death = session.death();
  run.exit_status = session.exit_status();
  manifest.ending = session.was_signalled() ? record::Ending::signalled : record::Ending::window_over;
  manifest.exit_status = run.exit_status.value_or(0);
  if (session.was_signalled()) return;
  if (!session.has_ended()) {
    manifest.warnings.push_back({"ending", run.death.empty()
                                               ? "Recording has stopped, and the program was left running."
                                               : "One of the program's processes crashed during the recording."});
  } else if (run.exit_status) {
    manifest.warnings.push_back(
        {"ending",
         fmt::format("The program exited with status {}. This covers the time until then.", manifest.exit_status)});
  } else {
    manifest.warnings.push_back(
        {"ending", "The program ended, with a status that is not known. This covers the time until then."});
  }
}

[[noreturn]] void fail_unseen(const live::Session& session, pid_t process) {
  if (!session.death().empty()) throw Error(session.death() + " That was before anything was seen.");
  if (session.has_ended())
    throw Error(fmt::format("process {} ended before anything was seen. Start it under Culprit, after '--'.", process));
  throw Error(fmt::format("nothing was seen of process {} before Culprit had to stop. Attach for longer.", process));
}

}  // namespace

bool search_online(Workspace& work, const std::string& subject) {
  const Request& request = work.request;
  Experiment& experiment = work.experiment(subject);
  record::Manifest manifest{.command = live::command_of(request.process), .plan = request.plan, .is_attached = true};
  std::tie(manifest.clients, manifest.timed_function) = std::tie(request.search.clients, request.search.latency);
  live::Session session({request.process}, settings_for(work));
  record::describe_machine(manifest, request.process);
  session.run_until(to_seconds(request.plan.delay_ns));
  work.counter.add("overhead");
  for (const std::string& measure : work.counter.measures()) session.enable(measure);
  OnlineSearch search(work, session);
  session.start();
  search.run(to_seconds(request.plan.duration_ns > 0 ? request.plan.duration_ns : usual_length));
  session.leave();
  if (search.transcript().looks().size() < 2) fail_unseen(session, request.process);
  search.conclude();

  manifest.plan.delay_ns = 0;
  manifest.plan.sampler = session.agent()->sampler().has_perf() ? wire::Sampler::perf : wire::Sampler::timer;
  note_ending(session, manifest, work.diagnosis.run);
  for (const std::string& note : session.take_notes()) {
    if (!note.starts_with("calls_per_s(") ||
        std::ranges::any_of(request.search.hypotheses, [](const auto& one) { return contains(one, "calls_per_s"); }) ||
        note.starts_with(progress_measure(request.search)))
      manifest.warnings.push_back({"probes", note});
  }
  work.begin_run(subject, manifest.command);
  std::map<std::string, double> progress;
  if (const auto rate = work.counter.mean(progress_measure(request.search))) progress[request.search.progress] = *rate;
  search.transcript().write(experiment.folder, manifest, progress);
  work.diagnosis.search.experiments.push_back({subject, experiment.run, shell_join(manifest.command),
                                               request.search.may_probe
                                                   ? "samples of every thread's state, and probes as hypotheses hold"
                                                   : "samples of every thread's state"});
  work.diagnosis.search.runs = 1;
  return true;
}

}  // namespace culprit::solver
