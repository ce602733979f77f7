#pragma once

#include "runtime/thread.hpp"

namespace culprit::runtime {

void flush_progress(Thread& thread);

}  // namespace culprit::runtime
