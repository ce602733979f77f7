#pragma once

#include <functional>

#include "base/exchange.hpp"

namespace culprit::cluster {

/// Runs `body` as one rank of the MPI job that started this process, or alone if none did. If it throws on any ranks,
/// it is stopped on all: the first of those rethrows, and the rest return.
void run_as_rank(const std::function<void(Exchange&)>& body);

}  // namespace culprit::cluster
