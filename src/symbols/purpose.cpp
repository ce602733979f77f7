#include "symbols/purpose.hpp"

#include "base/text.hpp"
#include "symbols/known.hpp"
#include "wire/mpi_functions.hpp"

namespace culprit::symbols {
namespace {

/// A profiling library, or an MPI that is linked statically, defines these. Programs use the prefix for their own too.
bool is_mpi_function(std::string_view name) {
  if (has_role(name, Role::mpi_profiling)) return true;
  if (name.ends_with("_c")) name.remove_suffix(2);
  return name.starts_with("MPI") && std::ranges::count(wire::mpi_names, name) > 0;
}

}  // namespace

Purpose purpose_of(std::string_view path) {
  const std::string_view name = base_name(path);
  if (name.starts_with("libculprit-runtime")) return Purpose::ours;
  if (name.starts_with("libculprit-mpi")) return Purpose::shim;
  if (starts_with_any(name, {"libgomp", "libomp.", "libomp-", "libomp5", "libiomp"})) return Purpose::openmp;
  const bool is_language =
      starts_with_any(name, {"libc.so",  "libc-2",   "libm.so",   "libm-2",      "libmvec", "libpthread",
                             "librt.so", "libdl.so", "ld-linux",  "ld-2",        "[vdso]",  "libstdc++",
                             "libc++",   "libgcc_s", "libatomic", "libgfortran", "libtbb",  "libboost_thread",
                             "libstd-",  "libasan",  "libtsan",   "libubsan",    "libitm.", "libsqlite3."});
  const bool is_mpi = starts_with_any(
      name, {"libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx", "libopen-pal", "libopen-rte", "libpmix",
             "mca_", "libmca_", "libucp.", "libucs.", "libuct", "libucm.", "libfabric", "libpsm", "MPI.cpython"});
  return is_language || is_mpi ? Purpose::runtime : Purpose::program;
}

bool is_runtime_name(std::string_view name, bool is_rust) {
  // Rust writes a trait's method as "<Type as Trait>::method", which is the user's if the type is.
  while (starts_with_any(name, {"<", "&"})) name.remove_prefix(1);
  return (is_rust && has_role(name, Role::rust_library)) || has_role(name, Role::language) || is_mpi_function(name);
}

bool is_runtime_file(std::string_view file) {
  if (base_name(file) == "culprit.h" || base_name(file) == "culprit.f90") return true;
  return starts_with_any(file, {"/rustc/", "/rust/deps/", "/usr/src/rustc-"}) ||
         contains_any(file, {"/include/c++/", "/lib/gcc/", "/lib/clang/", "/rustlib/src/", "/include/oneapi/tbb/",
                             "/ompi/mpi/cxx/"}) ||
         (contains(file, "/include/") && contains(file, "/bits/"));
}

bool is_scheduler(std::string_view module) { return module.starts_with("libtbb."); }

}  // namespace culprit::symbols
