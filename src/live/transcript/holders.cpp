#include "live/transcript/holders.hpp"

namespace culprit::live {
namespace {

constexpr Ns following_time = millisecond;
/// A reading takes about a microsecond. After a longer gap we had lost our core, and the lock may have changed hands.
constexpr Ns longest_gap = 20 * microsecond;

}  // namespace

void HolderSampler::follow(const Subject& subject, std::uint64_t mutex) {
  Hold hold{.mutex = {subject.process.id(), mutex}};
  Ns now = monotonic_now();
  for (const Ns until = now + following_time; now < until;) {
    const pid_t owner = subject.threads.holder_of(mutex);
    const Ns before = std::exchange(now, monotonic_now());
    if (owner != hold.thread || now - before > longest_gap) {
      if (hold.thread != 0 && hold.to > hold.from) holds_.push_back(hold);
      hold.thread = owner;
      hold.from = now;
    }
    hold.to = before;
  }
  if (hold.thread != 0) holds_.push_back(hold);
}

void HolderSampler::match(const std::vector<wire::SampleRow>& samples, Transcript& transcript) {
  for (const Hold& hold : std::exchange(holds_, {})) {
    for (const wire::SampleRow& sample : samples) {
      const bool is_inside =
          static_cast<pid_t>(sample.thread) == hold.thread && sample.time_ns >= hold.from && sample.time_ns <= hold.to;
      if (is_inside && sample.kind != wire::SampleKind::faults) transcript.holders[hold.mutex].push_back(sample.stack);
    }
  }
}

}  // namespace culprit::live
