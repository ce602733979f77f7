#pragma once

// Counts and times a running program's functions by patching their code. body.hpp decodes a function, detour.hpp plans
// its jumps to the hooks (hooks.hpp), and patcher.hpp puts those in and takes them out. Probes (here) is one process's
// probes: what they have counted, what they cost, and which of them the budget allows.

#include <list>

#include "diagnosis/live.hpp"
#include "live/probes/patcher.hpp"

namespace culprit::live {

/// What one thread did at a probe since the last update.
struct Passage {
  double calls = 0;
  Ns time = 0;
  bool is_timed = false;  ///< It has entered since the probe went in. Before that, it may be inside unseen.
  bool is_inside = false;
  std::vector<Note> notes;  ///< Of its latest calls, in order.
  std::vector<Note> ended;  ///< Those that have returned since, if they are timed. Their times are on our clock.
};

struct Probe {
  enum class State : std::uint8_t { in, resting, refused };

  std::string name;
  unsigned wants = 0;
  std::vector<Spot> spots;
  std::vector<Spot> followers;  ///< The functions that it ends by jumping to.
  State state = State::in;
  std::string refusal;  ///< A bare cause.
  bool was_rationed = false;
  Ns postponed = 0;  ///< How long it has waited for a moment at which the program can be stopped.

  Ns covered = 0;  ///< How much of the last update's interval it was in for.
  std::map<pid_t, Passage> passages;
};

class Probes {
 public:
  /// `budget` is a share of the busiest thread's time. Probes that exceed it rest for about `rhythm` at a time.
  Probes(const Process& process, const Image& image, std::uint16_t serial, double budget, Ns rhythm)
      : process_(process), image_(image), patcher_(process, image, serial), budget_(budget), rhythm_(rhythm) {}

  /// It goes in at the next update, unless it is refused, and comes out once nobody holds it.
  std::shared_ptr<Probe> add(std::string name, std::vector<Spot> spots, unsigned wants);
  /// The heads and extents of the loops at these addresses of one source line.
  std::vector<symbols::Extent> loops_at(const std::vector<std::uint64_t>& addresses);

  void update();
  /// Takes all of ours out, and those of a Culprit that has died. The next update puts ours back.
  void withdraw();
  /// Whether the process has probes that nobody uses. It only reads.
  [[nodiscard]] bool has_leftovers() const { return patcher_.needs_cleaning(); }

  /// Moves a sample from a copy to the original. False if it is in a probe, which is then charged.
  bool screen(wire::Registers& registers, Ns weight);

  /// The time that probes and stops have taken from the busiest thread.
  [[nodiscard]] Ns spent() const { return spent_; }
  [[nodiscard]] std::vector<diagnosis::ProbeCost> costs() const;

 private:
  struct Seen {
    Cell cell{};
    std::uint64_t ticks = 0;  ///< With the call that is under way.
    std::uint64_t stale = 0;  ///< The start of a call that began before the probe was last put in.
    bool is_timed = false;
  };
  struct Account {
    std::map<std::uint64_t, Seen> slots;
    std::map<pid_t, Passage> passages;
    double busiest = 0;  ///< The most calls by one thread in the last interval.
    double calls = 0, begun = 0, finished = 0, inside = 0;
    double predicted = 0, sampled = 0, samples = 0;
  };

  void find_followers(Probe& probe, Spot from, int depth);
  [[nodiscard]] Wants wanted() const;
  void install();
  void read(bool is_baseline);
  void read_cell(Account& account, std::uint64_t address, pid_t thread, Cell cell, bool is_baseline);
  void read_notes(std::uint64_t region, std::uint64_t slot, pid_t thread, std::uint64_t count, bool is_baseline);
  [[nodiscard]] double tick_ns() const;
  void gather(Probe& probe, Ns interval);
  [[nodiscard]] double cost_of(Spot spot, unsigned wants) const;
  void govern(Ns interval);

  const Process& process_;
  const Image& image_;
  Patcher patcher_;
  double budget_;
  Ns rhythm_;
  std::list<std::shared_ptr<Probe>> probes_;
  std::map<std::string, diagnosis::ProbeCost> costs_;
  Wants installed_;
  std::map<Spot, Account> accounts_;
  std::map<std::uint64_t, std::pair<std::uint64_t, std::uint64_t>> notes_read_;  ///< By slot: as begun, and as ended.
  Ns updated_ = monotonic_now();
  std::pair<Ns, std::uint64_t> first_reading_{monotonic_now(), read_ticks()};
  double credit_ = budget_ * static_cast<double>(rhythm_) / 2;
  Ns spent_ = 0;
};

}  // namespace culprit::live
