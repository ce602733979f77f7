#pragma once

// Turns looks at an attached program into a recording, so that every analysis applies to it. Each look stands for the
// time since the one before. Waits that are shorter than that come out too long and too few, with the right total.

#include "live/subject.hpp"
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
    std::int16_t call = 0;
    Activity activity = Activity::running;
    bool is_blocked = false;
    bool is_parked = false;
  };
  struct Look {
    Ns from = 0;
    Ns to = 0;
    std::vector<Entry> entries;
  };

  explicit Transcript(Sampler& sampler) : sampler_(sampler) {}

  void add(const std::vector<Subject*>& subjects);
  [[nodiscard]] const std::vector<Look>& looks() const { return looks_; }
  [[nodiscard]] bool is_full() const;
  [[nodiscard]] std::string name_of(const Entry& entry) const;

  // What probes have added.
  std::map<Object, std::map<pid_t, double>>
      users;  ///< Who arrives at a barrier, or signals a condition, and how often.
  std::map<Object, std::vector<std::uint32_t>> holders;  ///< The stacks of a lock's holders, while others waited.

  /// Sets the manifest's times, and adds warnings on what is missing. `progress` is counts by name.
  void write(const Path& folder, record::Manifest& manifest, const std::map<std::string, double>& progress);

 private:
  class Writer;

  Sampler& sampler_;
  std::vector<Look> looks_;
  std::map<Object, std::string> names_;
  std::map<pid_t, diagnosis::Member> members_;
  std::map<pid_t, std::vector<int>> cores_;
  std::vector<wire::ObjectRow> objects_;
  std::size_t size_ = 0;
};

}  // namespace culprit::live
