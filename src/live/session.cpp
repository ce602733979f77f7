#include "live/session.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "record/clocks.hpp"
#include "record/manifest.hpp"

namespace culprit::live {
namespace {

using Verb = Request::Verb;

/// The ranks of a job that is still starting get this long to appear.
constexpr Ns job_start_patience = 3 * second;

volatile std::sig_atomic_t is_asked_to_stop = 0;

void catch_signals() {
  struct sigaction action{};
  action.sa_handler = [](int /*number*/) { is_asked_to_stop = 1; };
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE}) sigaction(number, &action, nullptr);
}

template <class Value>
void append(std::vector<Value>& all, const std::vector<Value>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace

Session::Session(const Target& target, const Settings& settings) : target_(target), settings_(settings) {
  parse_focus(settings.only);
  if (!target.command.empty()) {
    child_ = std::make_unique<record::Child>(target.command, Path());
    child_->release();
    agent_ = std::make_unique<Agent>(child_->id(), settings);
    return;
  }
  if (target.process != 0) {
    if (const std::string group = status_of(target.process, "Tgid");
        !group.empty() && group != std::to_string(target.process))
      throw Error(fmt::format("{} is a thread of process {}. Give --pid {}.", target.process, group, group));
    if (target.process == getpid()) throw Error("--pid is Culprit's own. Give the program's.");
    exit_.emplace(target.process);
    std::ignore = Process(target.process);
    agent_ = std::make_unique<Agent>(target.process, settings);
  } else {
    remote_ = Correspondent::of_job(target.folder);
  }
  catch_signals();
  insist({.verb = Verb::open, .settings = settings});
  for (const Ns deadline = monotonic_now() + job_start_patience;
       monotonic_now() < deadline && run_until(now_s() + 0.005);) {
    const bool is_whole = remote_.empty() || std::ssize(remote_) >= state_.job_ranks;
    if (insist({Verb::describe}).is_ready && is_whole) break;
    for (Correspondent& other : is_whole ? std::vector<Correspondent>() : Correspondent::of_job(target.folder)) {
      if (std::ranges::count(remote_, other.folder(), &Correspondent::folder) > 0) continue;
      other.send({.verb = Verb::open, .settings = settings});
      if (other.receive()) remote_.push_back(other);
    }
  }
  if (members_.empty()) fail_if_dead();
  if (members_.empty() && !has_ended_)
    throw Error(
        settings.only.empty()
            ? "the program has only launchers on this host. Record its ranks into a folder, and give that."
            : fmt::format("--only {}: the program has no such process. See them with 'culprit watch'.", settings.only));
}

Session::~Session() {
  try {
    close();
  } catch (const std::exception&) {
    return;  // Each launcher takes its probes out by itself, after a while.
  }
}

void Session::leave() {
  if (agent_ || !remote_.empty()) ask({Verb::close});
  remote_.clear();
  if (exit_ && !has_ended_ && exit_->has_ended_or_is_ending()) note_end(exit_->status());
}

void Session::close() {
  leave();
  agent_.reset();
}

void Session::note_end(std::optional<int> status) {
  has_ended_ = true;
  if (status) exit_status_ = record::exit_status_of(*status);
  was_signalled_ = status && WIFSIGNALED(*status);
  // A program that we started has its status passed on, and a failure is no death.
  if (was_signalled_ || !child_)
    death_ = describe_death(fmt::format("The program (process {})", child_ ? child_->id() : target_.process), status);
}

/// A launcher writes how its program ended before it stops answering.
void Session::note_end_of_rank(const Correspondent& launcher) {
  constexpr int first_signal_status = 128;
  if (!death_.empty()) return;
  // A recording that was made out of the program's sight may have been moved into place by now.
  for (const Path& folder : {launcher.folder().parent_path(), target_.folder}) {
    try {
      const record::Manifest part = record::read_manifest(folder);
      const int status = part.ending == record::Ending::signalled
                             ? W_EXITCODE(0, part.exit_status - first_signal_status)
                             : W_EXITCODE(part.exit_status, 0);
      death_ = describe_death(fmt::format("The program (process {} on {})", part.process, part.host), status);
      return;
    } catch (const Error&) {
      continue;
    }
  }
  death_ = describe_death("A process of the job", std::nullopt);
}

std::string Session::death() const {
  const std::string& sentence = death_.empty() ? crash_ : death_;
  return sentence + (!sentence.empty() && has_only_read_ ? " Culprit had only read it." : "");
}

void Session::fail_if_dead() {
  if (exit_ && exit_->has_ended_or_is_ending()) note_end(exit_->status());
  if (exit_ && !death_.empty()) throw Error(death());
}

Reply Session::ask(const Request& request) {
  std::vector<Reply> replies;
  if (agent_) replies.push_back(agent_->handle(request));
  if (agent_ && exit_) {
    has_only_read_ = agent_->has_only_read();
    crash_ = agent_->crash();
  }
  for (Correspondent& other : remote_) other.send(request);
  for (auto other = remote_.begin(); other != remote_.end();) {
    const std::optional<Reply> reply = other->receive();
    if (reply) replies.push_back(*reply);
    if (!reply) note_end_of_rank(*other);
    other = reply ? std::next(other) : remote_.erase(other);
  }
  has_ended_ |= replies.empty();
  Reply all{.is_ready = !replies.empty()};
  const bool is_known = !std::ranges::all_of(replies, &Reply::is_unknown);
  for (const Reply& reply : replies) {
    if (!reply.error.empty() && (!reply.is_unknown || !is_known))
      std::tie(all.error, all.is_unknown) = std::tie(reply.error, reply.is_unknown);
    for (const std::string& note : reply.notes) {
      if (noted_.insert(note).second) notes_.push_back(note);
    }
    append(all.members, reply.members);
    append(all.readings, reply.readings);
    append(all.outcomes, reply.outcomes);
    append(all.resources, reply.resources);
    append(all.probes, reply.probes);
    all.job_ranks = std::max(all.job_ranks, reply.job_ranks);
    all.iteration = std::max(all.iteration, reply.iteration);
    all.held_until = std::max(all.held_until, reply.held_until);
    all.is_ready &= reply.is_ready;
    all.is_pending |= reply.is_pending;
  }
  if (all.members.size() >= members_.size() || (!all.members.empty() && !is_launched())) members_ = all.members;
  if (!all.probes.empty()) probes_ = all.probes;
  return state_ = all;
}

Reply Session::insist(const Request& request) {
  Reply reply = ask(request);
  if (!reply.error.empty()) fail_if_dead();
  if (reply.is_unknown) throw Unknown(reply.error);
  if (!reply.error.empty()) throw Error(reply.error);
  return reply;
}

void Session::enable(const std::string& measure) {
  const Reply reply = ask({Verb::enable, measure});
  if (reply.error.empty()) return;
  if (reply.is_unknown && is_launched()) {
    unknown_[measure] = reply.members.empty() ? "" : reply.error;
    return;
  }
  disable(measure);
  fail_if_dead();
  throw Error(reply.error);
}

void Session::disable(const std::string& measure) {
  unknown_.erase(measure);
  ask({Verb::disable, measure});
}

std::optional<std::string> Session::unknown() const {
  for (const auto& [measure, message] : unknown_) {
    if (!message.empty()) return message;
  }
  return std::nullopt;
}

void Session::start() {
  if (!is_launched()) insist({Verb::read});
  begun_ = monotonic_now();
}

bool Session::run_until(double time_s) {
  const Ns until = begun_ + scaled(second, time_s);
  for (Ns now = monotonic_now(); !has_ended_ && is_asked_to_stop == 0; now = monotonic_now()) {
    if (now >= until) return true;
    if (agent_ && now >= next_poll_) next_poll_ = agent_->poll() + monotonic_now();
    const Ns pause = std::max<Ns>((agent_ ? std::min(next_poll_, until) : until) - monotonic_now(), 0);
    if (exit_) {
      exit_->pause(pause);
      if (exit_->has_ended()) note_end(exit_->status());
    } else if (!child_) {
      const timespec time = record::to_timespec(pause);
      nanosleep(&time, nullptr);
    } else if (const std::optional<int> status = child_->wait(pause)) {
      note_end(status);
    }
  }
  return false;
}

Tick Session::read() {
  for (const auto& [measure, message] : has_ended_ ? std::map<std::string, std::string>() : std::exchange(unknown_, {}))
    enable(measure);
  const Reply reply = insist({Verb::read});
  Tick tick{now_s(), 0, {}, reply.resources};
  tick.length_s = tick.time_s - std::exchange(read_s_, tick.time_s);
  std::map<std::string, Reading> sums;
  for (const Reading& reading : reply.readings) {
    unknown_.erase(reading.measure);
    for (const wire::RequestRow& call : reading.calls) tick.values[reading.measure].durations.add(call.duration_ns);
    std::ranges::copy(reading.calls, std::back_inserter(tick.requests));
    if (reading.weight <= 0) continue;
    Reading& sum = sums[reading.measure];
    const bool adds = parse_measure(reading.measure).is_additive();
    sum.sum += adds ? reading.sum / reading.weight : reading.sum;
    sum.weight = adds ? 1 : sum.weight + reading.weight;
    sum.is_held |= reading.is_held;
  }
  for (const auto& [measure, sum] : sums) tick.values[measure] = {sum.sum / sum.weight, sum.is_held};
  return tick;
}

std::vector<Outcome> Session::check(const std::vector<Change>& changes, const std::string& library) {
  return insist({Verb::check, library, changes}).outcomes;
}

/// Ranks that disagree about a value may well deadlock.
void Session::check_reach() const {
  std::set<int> ranks;
  for (const diagnosis::Member& member : state_.members) ranks.insert(member.rank);
  const bool is_one_rank =
      target_.process != 0 && std::ranges::any_of(state_.members, [&](const diagnosis::Member& member) {
        return member.process == target_.process;
      });
  if (!settings_.only.empty() || std::ssize(ranks) >= state_.job_ranks ||
      (is_one_rank && !state_.outcomes.front().is_deferred))
    return;
  throw Error(
      fmt::format("only {} of the job's {} ranks can be reached, so none was changed. Start it as 'mpirun -n {} "
                  "culprit record -o DIR -- PROGRAM' and steer DIR, or choose ranks with --only.",
                  ranks.size(), state_.job_ranks, state_.job_ranks));
}

std::vector<Outcome> Session::set_together(const std::vector<Change>& changes) {
  if (remote_.empty() && !decisions_) decisions_ = std::make_unique<TemporaryFolder>();
  const Path link = (decisions_ ? decisions_->path() : remote_.front().folder()) /
                    fmt::format("decision-{}-{}", getpid(), monotonic_now());
  Reply held;
  try {
    held = ask({Verb::hold, link, changes});
  } catch (const Error& error) {
    held.error = error.what();
  }
  // The link is the decision. A rank that has tired of waiting may have made it first, against the change.
  const bool is_decided = held.error.empty() && symlink(std::to_string(held.held_until).c_str(), link.c_str()) == 0;
  ask({.verb = Verb::release, .iteration = is_decided ? held.held_until : 0});
  if (is_decided) return held.outcomes;
  throw Error(held.error.empty() ? "the ranks could not all be reached within 4 s, so none was changed. Try again."
                                 : held.error);
}

std::vector<Outcome> Session::set(const std::vector<Change>& changes) {
  const std::vector<Outcome> planned = check(changes);
  if (planned.empty()) throw Error("the program has ended, so nothing was set.");
  check_reach();
  const bool is_shared = planned.size() > changes.size() && std::ranges::any_of(planned, &Outcome::is_deferred);
  return is_shared ? set_together(changes) : insist({Verb::set, "", changes}).outcomes;
}

std::vector<Outcome> Session::use_gdb(Request::Verb verb, const std::string& text) {
  return insist({verb, verb == Verb::debug && !is_launched() ? "input" : text}).outcomes;
}

}  // namespace culprit::live
