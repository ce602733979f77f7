find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(SQLite3 REQUIRED)

# Makes the target `system::<name>` for a library that ships no CMake package.
function(culprit_find_library name header)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY NAMES ${ARGN})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "The ${name} library or its header ${header} is missing. Run scripts/setup.")
  endif()
  add_library(system::${name} UNKNOWN IMPORTED)
  set_target_properties(system::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

culprit_find_library(clips clips/clips.h clips libclips.so.6)
culprit_find_library(dw elfutils/libdw.h dw)
culprit_find_library(elf gelf.h elf)
culprit_find_library(iberty libiberty/demangle.h iberty)
culprit_find_library(zlib zlib.h z)
culprit_find_library(zstd zstd.h zstd)
culprit_find_library(zydis Zydis/Zydis.h Zydis)

# Each MPI, and OMPT, is optional. Only their headers are needed.
find_package(PkgConfig)
set(CULPRIT_MPI_KINDS "")
if(PKG_CONFIG_FOUND)
  pkg_check_modules(CULPRIT_openmpi QUIET ompi-c)
  pkg_check_modules(CULPRIT_mpich QUIET mpich)
endif()
foreach(kind openmpi mpich)
  if(CULPRIT_${kind}_FOUND)
    list(APPEND CULPRIT_MPI_KINDS ${kind})
  endif()
endforeach()

file(GLOB clang_folders /usr/lib/llvm-*/lib/clang/*/include /usr/lib*/clang/*/include)
find_path(CULPRIT_OMPT_FOLDER omp-tools.h HINTS ${clang_folders})
message(STATUS "MPI shims: ${CULPRIT_MPI_KINDS}; OMPT header: ${CULPRIT_OMPT_FOLDER}")
