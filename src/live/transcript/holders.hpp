#pragma once

// Finds what a mutex's holder does while it holds it, without stopping it. For a moment, the mutex's owner is read over
// and over. A perf sample of a thread that was the owner just before and just after is from inside the lock.

#include "live/transcript/transcript.hpp"

namespace culprit::live {

class HolderSampler {
 public:
  /// Reads the mutex's owner for about a millisecond.
  void follow(const Subject& subject, std::uint64_t mutex);
  /// Gives the transcript those of the next samples that were taken in what `follow` saw.
  void match(const std::vector<wire::SampleRow>& samples, Transcript& transcript);

 private:
  struct Hold {
    Transcript::Object mutex;
    pid_t thread = 0;
    Ns from = 0;
    Ns to = 0;
  };

  std::vector<Hold> holds_;
};

}  // namespace culprit::live
