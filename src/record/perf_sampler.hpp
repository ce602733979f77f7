#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "record/clocks.hpp"
#include "record/sealer.hpp"
#include "wire/plan.hpp"

namespace culprit::record {

/// Samples a process and its descendants with software perf events, one set for each core.
class PerfSampler {
 public:
  /// The plan's two, and wire::sparse_hz.
  enum class Rate : std::uint8_t { fast, slow, sparse };

  /// For a child that has not yet called exec. Null, with errno set, if the kernel refuses.
  static std::unique_ptr<PerfSampler> open(pid_t child, const wire::Plan& plan, bool only_rings = false);

  /// For threads that already run, and those that they start. Sampling begins at once.
  static std::unique_ptr<PerfSampler> attach(const std::vector<pid_t>& threads, const wire::Plan& plan);

  explicit PerfSampler(const wire::Plan& plan);
  ~PerfSampler();
  PerfSampler(const PerfSampler&) = delete;
  PerfSampler& operator=(const PerfSampler&) = delete;

  /// After a delay. Otherwise sampling starts at the exec.
  void start();
  /// A new period would not reach inherited events, so each rate has a set of its own.
  void set_rate(Rate rate);
  [[nodiscard]] Rate rate() const { return rate_; }
  [[nodiscard]] std::uint32_t hertz(Rate rate) const;

  /// Reads what the rings say about processes and their modules. `drain` then reads the samples up to there.
  void survey(Sealer& sealer);
  void drain(Sealer& sealer, Ns from_ns);

  /// How often to drain so that nothing is lost.
  [[nodiscard]] Ns interval_ns() const;
  /// Whether nearly all its recent samples were of processes that sample themselves, as Python's do.
  [[nodiscard]] bool is_needless() const;
  [[nodiscard]] std::uint64_t lost() const { return lost_; }

  /// Sees each sample before it is unwound. It may change the registers, or drop the sample by returning false.
  std::function<bool(const wire::SampleRow&, symbols::Snapshot&)> screen;

 private:
  struct Core {
    Descriptor faults;                 ///< Owns the ring, and reports mappings and threads.
    std::array<Descriptor, 3> clocks;  ///< By rate.
    void* ring = nullptr;
    std::uint64_t surveyed = 0;
  };
  struct Source {
    wire::SampleKind kind;
    std::int64_t weight;
  };

  bool open_all(pid_t child, bool only_rings);
  void close_all();
  Descriptor open_event(pid_t child, int core, Source source, bool enabled);
  template <class Visit>
  void for_each_record(const Core& core, Visit visit);
  void add_sample(Sealer& sealer, std::span<const std::uint64_t> words, Ns from_ns, std::uint32_t core);

  wire::Plan plan_;
  Rate rate_ = Rate::fast;
  Ns clock_lead_ns_ = namespace_lead();
  std::uint64_t register_mask_ = 0;
  std::size_t ring_bytes_ = 0;
  std::vector<Core> cores_;
  std::vector<Descriptor> attached_;
  std::unordered_map<std::uint64_t, Source> sources_;
  std::vector<std::uint64_t> unwrapped_;
  std::uint64_t lost_ = 0;
  double needless_share_ = 0;
};

/// False for one of many launchers on a host that may each use most of its cores. Their rings would pin memory in
/// proportion to ranks times cores.
bool can_afford_rings();

/// Why perf events were refused, from errno and the kernel's settings.
std::string perf_refusal();
/// The Error for a user who has demanded them.
[[noreturn]] void refuse_perf_sampler();

}  // namespace culprit::record
