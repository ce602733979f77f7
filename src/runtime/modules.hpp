#pragma once

#include "runtime/thread.hpp"

namespace culprit::runtime {

/// Records where each executable and library is loaded. Takes the loader's lock.
void report_modules(Thread& thread);

}  // namespace culprit::runtime
