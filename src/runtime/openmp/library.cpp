// Recognises libgomp, and LLVM's and Intel's libraries, which have its entry points too.

#include "runtime/openmp/wrapper.hpp"

namespace culprit::runtime::openmp {

constinit std::atomic<bool> ompt_is_active{false};

CULPRIT_WRAPPERS_OF(openmp)

void wrap_library(const Module& module) {
  const bool is_llvm = module.defines("__kmpc_fork_call");
  // Stand-ins for serial builds have only the omp_ functions, and other tools only those that they wrap.
  if (!module.defines("omp_get_num_procs") || (!is_llvm && !module.defines("GOMP_barrier"))) return;
  Redirector redirector(module);
  for (const LibraryWrapper& wrapper : wrappers())
    redirector.redirect(wrapper.name, wrapper.function, is_llvm ? reports_by_ompt : 0);
}

}  // namespace culprit::runtime::openmp
