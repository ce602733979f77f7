#pragma once

// Measures and changes the processes under one root, on this host. It acts and does not decide.

#include "live/exit_watch.hpp"
#include "live/gauge.hpp"

namespace culprit::live {

struct Settings {
  double max_overhead = 0.05;
  wire::Sampler sampler = wire::Sampler::automatic;
  Ns rhythm = 400 * millisecond;  ///< Of probes that are in for only part of the time.
  std::string only;               ///< A focus, outside which processes are left alone.
  bool is_thorough = false;       ///< Looks more often, for a diagnosis.
  /// No thread is stopped and nothing is written, until a measure names a function to probe or an action is taken.
  bool is_read_only = false;
};

struct Change {
  std::string variable, value;
};

struct Request {
  enum class Verb : std::uint8_t {
    open,
    enable,
    disable,
    read,
    describe,
    check,
    set,
    hold,
    release,
    call,
    load,
    gdb,
    debug,
    close
  };

  Verb verb = Verb::read;
  /// A measure, what to give gdb, or the link that decides a hold. With `check`, a library to assume.
  std::string text;
  /// With `check`, one with no value only reads, and one with no variable names a function.
  std::vector<Change> changes;
  std::int64_t iteration = 0;
  Settings settings;
};

/// What one change or gdb action does in one process.
struct Outcome {
  std::string who, variable, before, after;
  bool is_deferred = false;  ///< To a safe point.
  bool is_whole = false;     ///< The variable takes whole numbers.
  std::optional<double> low, high;
};

struct Reply {
  std::string error;
  bool is_unknown = false;  ///< The error is a name that none of these processes has.
  std::vector<std::string> notes;
  std::vector<diagnosis::Member> members;
  int job_ranks = 0;
  bool is_ready = false;        ///< All that will run here has started.
  bool is_pending = false;      ///< A change has yet to reach its safe point.
  std::int64_t iteration = 0;   ///< At which the last change landed.
  std::int64_t held_until = 0;  ///< The first iteration at which all of these processes could take a held one.
  std::vector<Reading> readings;
  std::vector<Outcome> outcomes;
  std::vector<diagnosis::Resource> resources;
  std::vector<diagnosis::ProbeCost> probes;
};

class Agent {
 public:
  Agent(pid_t root, Settings settings);
  /// Takes every probe out.
  ~Agent();
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;

  /// Looks at the processes. Returns how long to wait until the next time.
  Ns poll();
  /// A failure is part of the reply.
  Reply handle(const Request& request);

  /// Without wrappers, and without those that have yet to be relocated.
  [[nodiscard]] std::vector<Subject*> subjects() const;
  /// Starts sampling, if nothing has yet.
  Sampler& sampler();
  /// Whether it has been allowed neither to stop the program nor to write to it.
  [[nodiscard]] bool has_only_read() const { return settings_.is_read_only && !may_stop(); }
  /// A sentence on the first descendant of the root that has crashed, or empty.
  [[nodiscard]] const std::string& crash() const { return crash_; }
  /// Told of each look, with the samples since the one before.
  std::function<void(const std::vector<wire::SampleRow>&)> on_look;

 private:
  struct Failure {
    std::string message;
    bool is_unknown = false;
  };
  struct Entry {
    std::unique_ptr<Subject> subject;
    std::map<std::string, std::unique_ptr<Gauge>> gauges;
    std::map<std::string, Failure> failures;  ///< By measure.
    std::optional<SafePoint> point;
  };

  struct Descendant {
    std::string name;
    ExitWatch exit;
  };

  /// `--sampler timer` asks for stops in so many words.
  [[nodiscard]] bool may_stop() const { return !settings_.is_read_only || settings_.sampler == wire::Sampler::timer; }
  void allow_changes();
  void open();
  void find_crashes();
  void survey();
  [[nodiscard]] std::uint32_t usual_rate() const;
  /// Samples less if the program switches threads too often for the budget, and more again when it stops.
  void pace_sampler(Ns now, double busy);
  void admit(pid_t id);
  void equip(Entry& entry);
  void look(Entry& entry, Ns interval);
  void enable(const std::string& measure);
  void read(Reply& reply);
  void describe(Reply& reply) const;
  void change(const Request& request, Reply& reply);
  void debug(const Request& request, Reply& reply);
  void close();

  pid_t root_;
  Settings settings_;
  Focus only_ = parse_focus(settings_.only);
  std::uint16_t serial_;
  std::vector<std::string> notes_;
  std::map<pid_t, Entry> entries_;
  std::map<pid_t, Descendant> descendants_;
  std::string crash_;
  std::set<pid_t> refused_;
  std::set<std::string> measures_;
  std::unique_ptr<Sampler> sampler_;
  std::vector<Reading> last_readings_;
  std::vector<diagnosis::ProbeCost> last_costs_;
  std::map<std::tuple<Activity, std::string, std::string>, Ns> tally_;
  Ns begun_ = monotonic_now();
  Ns looked_ = begun_;
  Ns next_survey_ = 0;
  double own_cost_ = 0;  ///< Of one look, lately.
  std::uint32_t dice_ = 1;
  /// The program's context switches since the sampling rate was last considered.
  std::int64_t switches_ = 0;
  Ns paced_ = 0;
};

}  // namespace culprit::live
