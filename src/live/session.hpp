#pragma once

// Measuring and changing a program while it runs. A Session (here) is the program as one whole, whether it was attached
// to, started by us, or is reached through a job's folder (mailbox.hpp). On each host an Agent (agent.hpp) does the
// work, with sampling/ to look at threads and probes/ to count calls. measure.hpp says what can be asked for.

#include "base/histogram.hpp"
#include "live/mailbox.hpp"
#include "record/child.hpp"

namespace culprit::live {

/// One of these is given.
struct Target {
  pid_t process = 0;
  std::vector<std::string> command;
  Path folder;
};

/// The measures over the time since the tick before.
struct Tick {
  struct Value {
    double number = 0;
    bool is_held = false;
    Histogram durations;  ///< For a latency.
  };

  double time_s = 0;
  double length_s = 0;
  std::map<std::string, Value> values;  ///< Without those that are not known.
  std::vector<diagnosis::Resource> resources;
  std::vector<wire::RequestRow> requests;  ///< The calls that those are of.
};

class Session {
 public:
  /// Attaches, or starts the command. From then on Ctrl-C ends the session in good order.
  Session(const Target& target, const Settings& settings);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Throws an Error for a name that the program lacks. One that we started may yet load it, so then see `unknown`.
  void enable(const std::string& measure);
  void disable(const std::string& measure);
  /// The message for a measure whose names have never been found.
  [[nodiscard]] std::optional<std::string> unknown() const;

  /// Puts the first probes in, and counts time from now.
  void start();
  /// Lets the program run until that time from the start. False if it has ended, or the user has had enough.
  bool run_until(double time_s);
  [[nodiscard]] double now_s() const { return to_seconds(monotonic_now() - begun_); }
  Tick read();

  /// What the changes would do, as if `library` were loaded. Throws Unknown or an Error.
  std::vector<Outcome> check(const std::vector<Change>& changes, const std::string& library = "");
  /// Makes them together, or throws and makes none. With safe points, see `is_pending`.
  std::vector<Outcome> set(const std::vector<Change>& changes);
  std::vector<Outcome> use_gdb(Request::Verb verb, const std::string& text);

  [[nodiscard]] bool is_ready() const { return state_.is_ready; }
  [[nodiscard]] bool is_pending() const { return state_.is_pending; }
  /// At which the last change landed, or is to.
  [[nodiscard]] std::int64_t iteration() const { return state_.iteration; }
  [[nodiscard]] bool is_launched() const { return child_ != nullptr; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  /// Nothing while it runs, or if an attached one's could not be had.
  [[nodiscard]] std::optional<int> exit_status() const { return exit_status_; }
  /// How the program died, in a sentence or two. Empty if it did not. It is final after `leave`.
  [[nodiscard]] std::string death() const;
  [[nodiscard]] bool was_signalled() const { return was_signalled_; }
  [[nodiscard]] const std::vector<diagnosis::Member>& members() const { return members_; }
  [[nodiscard]] const std::vector<diagnosis::ProbeCost>& probes() const { return probes_; }
  /// Those that are new since the last time.
  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }
  /// Null for a job's folder.
  Agent* agent() { return agent_.get(); }

  /// Takes the probes out, and sees whether the program has ended. The agent keeps its samples.
  void leave();
  /// The same, and ends the agent.
  void close();

 private:
  /// All agents' replies as one. A name is unknown only if all say so.
  Reply ask(const Request& request);
  Reply insist(const Request& request);
  /// A failure that comes of the program's death is told as that.
  void fail_if_dead();
  void note_end(std::optional<int> status);
  void note_end_of_rank(const Correspondent& launcher);
  void check_reach() const;
  std::vector<Outcome> set_together(const std::vector<Change>& changes);

  Target target_;
  Settings settings_;
  std::unique_ptr<record::Child> child_;
  std::optional<ExitWatch> exit_;  ///< Of a process that was attached to.
  std::unique_ptr<Agent> agent_;
  std::vector<Correspondent> remote_;
  std::unique_ptr<TemporaryFolder> decisions_;
  Reply state_;
  std::vector<diagnosis::Member> members_;
  std::vector<diagnosis::ProbeCost> probes_;
  std::map<std::string, std::string> unknown_;
  std::set<std::string> noted_;
  std::vector<std::string> notes_;
  Ns begun_ = monotonic_now();
  Ns next_poll_ = 0;
  double read_s_ = 0;
  bool has_ended_ = false;
  bool was_signalled_ = false;
  bool has_only_read_ = false;
  std::optional<int> exit_status_;
  std::string death_;
  std::string crash_;  ///< Of a descendant.
};

}  // namespace culprit::live
