add_library(culprit_runtime SHARED
  calls.cpp chunks.cpp files.cpp modules.cpp next.cpp process.cpp stacks.cpp thread.cpp timer.cpp
  io/descriptors.cpp io/idle.cpp io/streams.cpp
  processes/children.cpp processes/environment.cpp
  threads/barriers.cpp threads/conditions.cpp threads/futexes.cpp threads/lifetime.cpp threads/locks.cpp
  threads/semaphores.cpp threads/sleeps.cpp)
target_link_libraries(culprit_runtime PRIVATE culprit_wire ${CMAKE_DL_LIBS})
culprit_warnings(culprit_runtime)

# Always optimised: the thread entry and the locks' slow paths must be tail calls, or their frames would be in the stacks.
# Unwind tables let exceptions and cancellation pass through a wrapper.
target_compile_options(culprit_runtime PRIVATE
  -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics -fasynchronous-unwind-tables -ftls-model=initial-exec
  -U_FORTIFY_SOURCE)
target_link_options(culprit_runtime PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions_x86_64.map
  LINKER:-z,now LINKER:-z,nodelete LINKER:--no-undefined LINKER:--as-needed)
set_target_properties(culprit_runtime PROPERTIES
  OUTPUT_NAME culprit-runtime
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/culprit
  LINKER_LANGUAGE C
  CXX_VISIBILITY_PRESET hidden)
install(TARGETS culprit_runtime LIBRARY DESTINATION lib/culprit)
