# Since glibc 2.34 these libraries' functions are in libc, under new versions. Linking to stand-ins keeps what is
# injected loadable under an older glibc: that of a cluster, or of the program's container.
foreach(library dl.so.2 pthread.so.0)
  string(REGEX MATCH "^[a-z]+" name ${library})
  add_library(culprit_old_${name} SHARED old_glibc.c)
  target_compile_definitions(culprit_old_${name} PRIVATE STANDS_FOR_${name})
  string(REGEX MATCH "[0-9]$" version ${library})
  set_target_properties(culprit_old_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
endforeach()

function(culprit_injected target name)
  target_link_libraries(${target} PRIVATE culprit_wire culprit_old_dl culprit_old_pthread)
  culprit_warnings(${target})
  target_compile_options(${target} PRIVATE ${CULPRIT_INJECTED_FLAGS})
  target_link_options(${target} PRIVATE LINKER:-z,now LINKER:-z,nodelete LINKER:--no-undefined LINKER:--as-needed)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/culprit
    LINKER_LANGUAGE C
    SKIP_BUILD_RPATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION lib/culprit)
endfunction()

add_library(culprit_runtime SHARED
  allocations.cpp calls.cpp chunks.cpp clock.cpp coverage.cpp delay.cpp files.cpp marks.cpp
  modules.cpp process.cpp signals.cpp stacks.cpp thread.cpp timer.cpp
  binding/binder.cpp binding/libraries.cpp binding/module.cpp binding/stubs_x86_64.cpp
  io/addresses.cpp io/channels.cpp io/descriptors.cpp io/polls.cpp io/streams.cpp
  languages/cpython.cpp languages/managed.cpp languages/node.cpp
  mpi/binding.cpp mpi/first_call_x86_64.cpp mpi/recording.cpp
  openmp/events.cpp openmp/gomp_regions.cpp openmp/gomp_sections.cpp openmp/gomp_tasks.cpp openmp/library.cpp
  openmp/sections.cpp
  processes/brief.cpp processes/children.cpp processes/environment.cpp processes/limits.cpp processes/memory_locks.cpp
  threads/barriers.cpp threads/conditions.cpp threads/futexes.cpp threads/holds.cpp threads/lifetime.cpp
  threads/locks.cpp threads/semaphores.cpp threads/sleeps.cpp
  transactions/attempts.cpp transactions/file_locks.cpp transactions/memory_x86_64.cpp transactions/sqlite.cpp)
culprit_injected(culprit_runtime culprit-runtime)
# Its files are not joined, since inlining across them would change the frames in the program's stacks.
target_precompile_headers(culprit_runtime PRIVATE <algorithm> <array> <atomic> <span>)
target_link_options(culprit_runtime PRIVATE
  LINKER:-z,initfirst LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_source_files_properties(mpi/binding.cpp PROPERTIES COMPILE_DEFINITIONS CULPRIT_SHIM_HASH="${CULPRIT_SHIM_HASH}")

# The header's folder is Clang's own, whose other headers must not hide this compiler's.
if(CULPRIT_OMPT_FOLDER)
  target_sources(culprit_runtime PRIVATE openmp/ompt.cpp)
  set_source_files_properties(openmp/ompt.cpp PROPERTIES COMPILE_OPTIONS "-idirafter${CULPRIT_OMPT_FOLDER}")
endif()

if(CULPRIT_JVMTI_FOLDER)
  target_sources(culprit_runtime PRIVATE languages/jvm.cpp)
  target_include_directories(culprit_runtime SYSTEM PRIVATE ${CULPRIT_JVMTI_FOLDER} ${CULPRIT_JVMTI_FOLDER}/linux)
  set_source_files_properties(binding/libraries.cpp PROPERTIES COMPILE_DEFINITIONS CULPRIT_HAS_JVMTI)
endif()

foreach(kind IN LISTS CULPRIT_MPI_KINDS)
  add_library(culprit_mpi_${kind} MODULE mpi/shim/library.cpp mpi/shim/shim.cpp)
  culprit_injected(culprit_mpi_${kind} culprit-mpi-${kind})
  target_include_directories(culprit_mpi_${kind} SYSTEM PRIVATE ${CULPRIT_${kind}_INCLUDE_DIRS})
  add_dependencies(culprit_runtime culprit_mpi_${kind})
endforeach()
