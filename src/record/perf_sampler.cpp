#include "record/perf_sampler.hpp"

#include <fmt/format.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <thread>

#include "base/error.hpp"
#include "base/sort.hpp"
#include "base/text.hpp"
#include "record/job.hpp"
#include "record/machine.hpp"
#include "record/perf_x86_64.hpp"
#include "record/proc.hpp"

namespace culprit::record {
namespace {

constexpr std::size_t largest_ring = 2U << 20U;
constexpr std::size_t smallest_ring = 128U << 10U;
/// A ring is drained this often in the time that it takes to fill, so that a late launcher loses nothing.
constexpr Ns drains_per_full_ring = 4;

/// The weight of one sample in a running mean. Two that are needed bring the usual rate back.
constexpr double sample_memory = 0.05;
constexpr double least_needless_share = 0.92;

using Words = std::span<const std::uint64_t>;

std::uint32_t low_half(std::uint64_t word) { return static_cast<std::uint32_t>(word); }
std::uint32_t high_half(std::uint64_t word) { return static_cast<std::uint32_t>(word >> 32U); }

/// A program that we did not start may use cores that we may not.
std::vector<int> every_core() {
  std::vector<int> cores;
  for (int core = 0; core < sysconf(_SC_NPROCESSORS_CONF); ++core) {
    if (read_file(fmt::format("/sys/devices/system/cpu/cpu{}/online", core)) != "0\n") cores.push_back(core);
  }
  return cores;
}

/// The cores that a child could move to: those of our control group, whatever our own affinity is.
std::vector<int> reachable_cores() {
  std::vector<int> cores;
  std::thread([&] {
    std::array<cpu_set_t, 8> all{};
    std::memset(all.data(), 0xFF, sizeof all);
    sched_setaffinity(0, sizeof all, all.data());
    cores = allowed_cores(0);
  }).join();
  return cores;
}

/// Rings for every core on each of a job's ranks would pin too much memory. The runtime samples a rank that starts on
/// other cores than its launcher's.
std::vector<int> cores_to_sample() { return own_rank() ? allowed_cores(0) : reachable_cores(); }

/// A record that is no sample. Its last three words are the thread, the time and the event.
struct Notice {
  perf_event_header header;
  std::vector<std::uint64_t> words;

  [[nodiscard]] Ns time_ns() const { return static_cast<Ns>(words[words.size() - 2]); }
};

void apply(const Notice& notice, Sealer& sealer) {
  const std::vector<std::uint64_t>& words = notice.words;
  const std::uint32_t process = low_half(words[0]);
  switch (notice.header.type) {
    case PERF_RECORD_MMAP:
      sealer.spaces().map_code(process,
                               {.begin = words[1],
                                .end = words[1] + words[2],
                                .offset = words[3],
                                .path = reinterpret_cast<const char*>(&words[4])},
                               notice.time_ns());
      break;
    case PERF_RECORD_COMM:
      if ((notice.header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
        sealer.spaces().replaced(process, notice.time_ns());
      } else {
        sealer.rows().names.push_back(
            {process, high_half(words[0]), wire::Naming::thread, reinterpret_cast<const char*>(&words[1])});
      }
      break;
    case PERF_RECORD_FORK:
      if (high_half(words[0]) != process) sealer.spaces().forked(process, high_half(words[0]), notice.time_ns());
      sealer.add_life({notice.time_ns(), process, low_half(words[1]), wire::Life::seen, high_half(words[1])});
      break;
    case PERF_RECORD_EXIT: sealer.add_life({notice.time_ns(), process, low_half(words[1]), wire::Life::gone}); break;
    default: break;
  }
}

}  // namespace

PerfSampler::PerfSampler(const wire::Plan& plan) : plan_(plan) {
  const std::uint32_t wanted =
      plan.registers | 1U << wire::program_counter | 1U << wire::stack_pointer | 1U << wire::frame_pointer;
  for (unsigned number = 0; number < perf_register.size(); ++number) {
    if ((wanted >> number & 1U) != 0) register_mask_ |= std::uint64_t{1} << perf_register[number];
  }
}

PerfSampler::~PerfSampler() { close_all(); }

std::unique_ptr<PerfSampler> PerfSampler::open(pid_t child, const wire::Plan& plan, bool only_rings) {
  auto sampler = std::make_unique<PerfSampler>(plan);
  // Locked memory is limited, and shared with the user's other launchers.
  for (sampler->ring_bytes_ = can_afford_rings() ? largest_ring : smallest_ring; sampler->ring_bytes_ >= smallest_ring;
       sampler->ring_bytes_ /= 2) {
    if (sampler->open_all(child, only_rings)) return sampler;
    const bool was_refused = sampler->cores_.empty() || !sampler->cores_.back().faults;
    sampler->close_all();
    if (was_refused) break;
  }
  return nullptr;
}

std::unique_ptr<PerfSampler> PerfSampler::attach(const std::vector<pid_t>& threads, const wire::Plan& plan) {
  // The rings belong to events of our own that stay disabled, since any of the program's threads may end.
  auto sampler = open(0, plan, true);
  const std::vector<int> cores = every_core();
  for (std::size_t i = 0; sampler && i < cores.size(); ++i) {
    for (const pid_t thread : threads) {
      for (const Source source : {Source{wire::SampleKind::faults, plan.faults_per_sample},
                                  Source{wire::SampleKind::running, second / plan.fast_hz}}) {
        Descriptor event = sampler->open_event(thread, cores[i], source, false);
        if (!event && errno == ESRCH) continue;
        if (!event || ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, sampler->cores_[i].faults.get()) != 0)
          return nullptr;
        ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
        sampler->attached_.push_back(std::move(event));
      }
    }
  }
  return sampler;
}

Descriptor PerfSampler::open_event(pid_t child, int core, Source source, bool enabled) {
  const bool is_faults = source.kind == wire::SampleKind::faults;
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = PERF_TYPE_SOFTWARE;
  event.config = is_faults ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_SW_CPU_CLOCK;
  event.sample_period = source.weight;
  event.sample_type =
      PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  event.sample_regs_user = register_mask_;
  event.sample_stack_user = (is_faults ? plan_.stack_bytes / 2 : plan_.stack_bytes) / 8 * 8;
  event.disabled = event.inherit = event.exclude_kernel = event.exclude_hv = event.sample_id_all = 1;
  event.enable_on_exec = enabled ? 1 : 0;
  event.mmap = event.comm = event.comm_exec = event.task = is_faults ? 1 : 0;
  event.use_clockid = event.watermark = 1;
  event.clockid = CLOCK_MONOTONIC;
  event.wakeup_watermark = ring_bytes_;  // Nobody polls the ring.
  Descriptor opened(static_cast<int>(syscall(SYS_perf_event_open, &event, child, core, -1, PERF_FLAG_FD_CLOEXEC)));
  std::uint64_t id = 0;
  if (opened && ioctl(opened.get(), PERF_EVENT_IOC_ID, &id) == 0) sources_[id] = source;
  return opened;
}

bool PerfSampler::open_all(pid_t child, bool only_rings) {
  for (const int number : only_rings ? every_core() : cores_to_sample()) {
    Core& core = cores_.emplace_back();
    core.faults = open_event(child, number, {wire::SampleKind::faults, plan_.faults_per_sample}, !only_rings);
    if (!core.faults) return false;
    void* ring = mmap(nullptr, page_bytes + ring_bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, core.faults.get(), 0);
    if (ring == MAP_FAILED) return false;
    core.ring = ring;
    if (only_rings) continue;
    for (std::size_t i = 0; i < core.clocks.size(); ++i) {
      const auto rate = static_cast<Rate>(i);
      Descriptor& event = core.clocks[i] = open_event(child, number, {wire::SampleKind::running, second / hertz(rate)},
                                                      rate == rate_ && plan_.delay_ns == 0);
      if (!event || ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, core.faults.get()) != 0) return false;
    }
  }
  return !cores_.empty();
}

void PerfSampler::close_all() {
  for (const Core& core : cores_) {
    if (core.ring != nullptr) munmap(core.ring, page_bytes + ring_bytes_);
  }
  cores_.clear();
}

void PerfSampler::start() {
  for (const Core& core : cores_) ioctl(core.clocks[static_cast<std::size_t>(rate_)].get(), PERF_EVENT_IOC_ENABLE, 0);
}

void PerfSampler::set_rate(Rate rate) {
  if (rate == rate_) return;
  for (const Core& core : cores_) ioctl(core.clocks[static_cast<std::size_t>(rate_)].get(), PERF_EVENT_IOC_DISABLE, 0);
  rate_ = rate;
  start();
}

std::uint32_t PerfSampler::hertz(Rate rate) const {
  return rate == Rate::fast ? plan_.fast_hz
                            : std::min(plan_.slow_hz, rate == Rate::slow ? plan_.slow_hz : wire::sparse_hz);
}

bool PerfSampler::is_needless() const { return needless_share_ > least_needless_share; }

Ns PerfSampler::interval_ns() const {
  return static_cast<Ns>(ring_bytes_ / (plan_.stack_bytes + 256)) *
         (second / (rate_ == Rate::fast ? plan_.fast_hz : 2 * plan_.slow_hz)) / drains_per_full_ring;
}

template <class Visit>
void PerfSampler::for_each_record(const Core& core, Visit visit) {
  const auto* control = static_cast<const perf_event_mmap_page*>(core.ring);
  const auto* data = static_cast<const std::uint64_t*>(core.ring) + page_bytes / 8;
  const std::size_t ring_words = ring_bytes_ / 8;
  for (std::uint64_t at = control->data_tail; at < core.surveyed;) {
    const auto header = std::bit_cast<perf_event_header>(data[at / 8 % ring_words]);
    if (header.size < sizeof header) return;
    const std::size_t first = (at / 8 + 1) % ring_words;
    const std::size_t count = header.size / 8 - 1;
    if (first + count <= ring_words) {
      visit(header, Words(data + first, count));
    } else {
      unwrapped_.assign(data + first, data + ring_words);
      unwrapped_.insert(unwrapped_.end(), data, data + (first + count - ring_words));
      visit(header, Words(unwrapped_));
    }
    at += header.size;
  }
}

void PerfSampler::survey(Sealer& sealer) {
  std::vector<Notice> notices;
  for (Core& core : cores_) {
    core.surveyed = __atomic_load_n(&static_cast<perf_event_mmap_page*>(core.ring)->data_head, __ATOMIC_ACQUIRE);
    for_each_record(core, [&](const perf_event_header& header, Words words) {
      if (header.type == PERF_RECORD_LOST) {
        lost_ += words[1];
      } else if (header.type != PERF_RECORD_SAMPLE && words.size() >= 5) {
        notices.push_back({header, {words.begin(), words.end()}});
        notices.back().words[words.size() - 2] += clock_lead_ns_;
      }
    });
  }
  sort_by(notices, &Notice::time_ns);
  for (const Notice& notice : notices) apply(notice, sealer);
}

void PerfSampler::add_sample(Sealer& sealer, Words words, Ns from_ns, std::uint32_t core) {
  // The event, the thread, the time, the register set's kind, the registers, and the stack between two sizes.
  const std::size_t stack_at = 5 + std::popcount(register_mask_);
  if (words.size() < stack_at + 1 || words[3] != PERF_SAMPLE_REGS_ABI_64) return;
  const Ns time_ns = static_cast<Ns>(words[2]) + clock_lead_ns_;
  const auto source = sources_.find(words[0]);
  if (source == sources_.end() || time_ns < from_ns) return;
  const bool is_spare = sealer.samples_itself(low_half(words[1]), time_ns);
  if (source->second.kind == wire::SampleKind::running)
    needless_share_ += ((is_spare ? 1 : 0) - needless_share_) * sample_memory;
  if (is_spare) return;
  symbols::Snapshot snapshot;
  for (unsigned number = 0; number < perf_register.size(); ++number) {
    const std::uint64_t bit = std::uint64_t{1} << perf_register[number];
    if ((register_mask_ & bit) != 0) snapshot.registers[number] = words[4 + std::popcount(register_mask_ & (bit - 1))];
  }
  snapshot.stack_address = snapshot.registers[wire::stack_pointer];
  const auto stack = std::as_bytes(words.subspan(stack_at, words.size() - stack_at - 1));
  snapshot.stack = stack.first(std::min<std::size_t>(words.back(), stack.size()));
  const wire::SampleRow row{time_ns, low_half(words[1]),   high_half(words[1]), source->second.kind,
                            0,       source->second.weight};
  if (!screen || screen(row, snapshot)) sealer.add_sample(row, snapshot, core);
}

void PerfSampler::drain(Sealer& sealer, Ns from_ns) {
  for (const Core& core : cores_) {
    for_each_record(core, [&](const perf_event_header& header, Words words) {
      if (header.type == PERF_RECORD_SAMPLE) add_sample(sealer, words, from_ns, &core - cores_.data() + 1);
    });
    __atomic_store_n(&static_cast<perf_event_mmap_page*>(core.ring)->data_tail, core.surveyed, __ATOMIC_RELEASE);
  }
}

bool can_afford_rings() {
  constexpr std::int64_t most_rings_for_core = 4;
  return !own_rank() ||
         ranks_on_host() * std::ssize(allowed_cores(0)) <= most_rings_for_core * sysconf(_SC_NPROCESSORS_ONLN);
}

std::string perf_refusal() {
  const std::string cause = system_cause();
  const std::string level(trim(read_file("/proc/sys/kernel/perf_event_paranoid").value_or("")));
  return level.empty() ? cause : fmt::format("{}; kernel.perf_event_paranoid is {}", cause, level);
}

void refuse_perf_sampler() {
  throw Error(fmt::format("--sampler perf: the system refuses perf events ({}). Use --sampler timer.", perf_refusal()));
}

}  // namespace culprit::record
