#pragma once

// Turns looks at an attached program into a recording, so that every analysis applies to it. Each look stands for the
// time since the one before. Waits that are shorter than that come out too long and too few, with the right total.
// Barriers and hand-offs are exact where probes have timed every call. Otherwise the reader infers who ends a hand-off.
//
// writer.hpp makes the rows. channels.hpp finds the other ends of sockets and pipes, holders.hpp what a mutex's holder
// does, and standstill.hpp the threads that have blocked one another.

#include "live/transcript/channels.hpp"
#include "record/manifest.hpp"

namespace culprit::live {

class Transcript {
 public:
  /// A thread's process, or 0 if all processes share the object, and its address.
  using Object = std::pair<pid_t, std::uint64_t>;

  struct Entry {
    pid_t process = 0;
    pid_t thread = 0;
    pid_t awaited = 0;
    std::uint32_t stack = 0;
    std::uint64_t object = 0;
    Ns cpu = 0;
    std::int32_t runs = 0;
    std::int16_t call = 0;
    Activity activity = Activity::running;
    bool is_blocked = false;
    bool is_parked = false;
    bool needs_a_thread = false;
    bool may_spin = false;  ///< Its latest sample showed no progress.
    bool makes_task = false;
    const Awaited* channels = nullptr;
  };
  struct Look {
    Ns from = 0;
    Ns to = 0;
    std::vector<Entry> entries;
    std::vector<wire::SampleRow> samples;
  };

  /// Waits that take less than `longest_wake` on average are the cost of synchronising, and nobody's fault.
  Transcript(Sampler& sampler, Ns longest_wake) : sampler_(sampler), longest_wake_(longest_wake) {
    sampler.keep_accesses();
  }

  void add(const std::vector<Subject*>& subjects, const std::vector<wire::SampleRow>& samples);
  /// A call that a probe has timed. `function` is where it is in the process.
  void add_call(const Subject& subject, pid_t thread, wire::Op op, std::uint64_t function, std::uint64_t object,
                const Note& note);
  /// Probes see every wait of this kind from now on. Or, with `is_whole` false, they have missed some.
  void set_traced(Activity activity, bool is_whole);
  [[nodiscard]] const std::vector<Look>& looks() const { return looks_; }
  [[nodiscard]] bool is_full() const;
  [[nodiscard]] std::string name_of(const Entry& entry) const;

  bool has_probes = false;  ///< Whether Culprit could put them where it chose.

  // What probes have added.
  std::map<Activity, double> calls_per_s;                ///< That may wait in this way.
  std::map<Object, std::vector<std::uint32_t>> holders;  ///< The stacks of a lock's holders, while others waited.

  /// Sets the manifest's times, and adds warnings on what is missing. `progress` is rates by name.
  void write(const Path& folder, record::Manifest& manifest, const std::map<std::string, double>& progress);

 private:
  class Writer;

  /// Returns the share of the threads' time in each kind of wait whose other end is unknown.
  std::map<Activity, double> add_rows(wire::Rows& rows, int cores);
  void name_object(pid_t process, std::uint64_t object, const std::string& name);

  Sampler& sampler_;
  Ns longest_wake_;
  std::vector<Look> looks_;
  std::map<Object, std::string> names_;
  std::map<pid_t, diagnosis::Member> members_;
  std::map<pid_t, std::vector<int>> cores_;
  std::vector<wire::ObjectRow> objects_;
  Channels channels_;
  std::vector<wire::CallRow> calls_;
  std::map<Activity, std::optional<Ns>> traced_;
  std::size_t size_ = 0;
};

}  // namespace culprit::live
