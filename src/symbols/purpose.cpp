#include "symbols/purpose.hpp"

#include "base/text.hpp"

namespace culprit::symbols {

Purpose purpose_of(std::string_view path) {
  const std::string_view name = base_name(path);
  if (name.starts_with("libculprit-runtime")) return Purpose::ours;
  if (name.starts_with("libculprit-mpi")) return Purpose::shim;
  if (starts_with_any(name, {"libgomp", "libomp.", "libomp-", "libomp5", "libiomp"})) return Purpose::openmp;
  const bool is_language =
      starts_with_any(name, {"libc.so",  "libc-2",   "libm.so",   "libm-2",      "libmvec", "libpthread",
                             "librt.so", "libdl.so", "ld-linux",  "ld-2",        "[vdso]",  "libstdc++",
                             "libc++",   "libgcc_s", "libatomic", "libgfortran", "libtbb",  "libboost_thread",
                             "libstd-",  "libasan",  "libtsan",   "libubsan"});
  const bool is_mpi = starts_with_any(
      name, {"libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx", "libopen-pal", "libopen-rte", "libpmix",
             "mca_", "libmca_", "libucp.", "libucs.", "libuct", "libucm.", "libfabric", "libpsm", "MPI.cpython"});
  return is_language || is_mpi ? Purpose::runtime : Purpose::program;
}

}  // namespace culprit::symbols
