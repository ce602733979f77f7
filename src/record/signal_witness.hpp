#pragma once

// A signal does not say whether it was sent to this process alone or to its whole group. The witness is a second
// process in the group that nobody has a reason to single out: if it has the signal too, so has the program.

#include <sys/types.h>

#include <csignal>

#include "base/files.hpp"

namespace culprit::record {

class SignalWitness {
 public:
  /// The caller must have blocked the signals that it will ask about.
  SignalWitness();
  ~SignalWitness();
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;

  /// Ask once for each signal received. False if there is no witness.
  bool has_seen(int number);

 private:
  pid_t id_ = -1;
  Descriptor socket_;
  /// Two of one signal may reach us singly and the witness merged. These are the ones that we have yet to read.
  sigset_t merged_{};
};

}  // namespace culprit::record
