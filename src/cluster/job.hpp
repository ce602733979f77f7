#pragma once

// Culprit itself as an MPI job, for --distributed. run_as_rank gives the analysis an Exchange over MPI. That comes from
// a module (module.h) which is loaded only then, so the program needs no MPI. site.hpp finds the modules and shims that
// were built for a site's own MPIs.

#include <functional>

#include "base/exchange.hpp"
#include "base/files.hpp"

struct CulpritExchange;

namespace culprit::cluster {

/// Loads the module for one MPI, and that MPI with it. If this is null, dlerror() says why.
const CulpritExchange* open_module(const Path& path);

/// Runs `body` as one rank of the MPI job that started this process, or alone if none did. If it throws on any ranks,
/// it is stopped on all: the first of those rethrows, and the rest return.
void run_as_rank(const std::function<void(Exchange&)>& body);

}  // namespace culprit::cluster
