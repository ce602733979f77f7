# What the build shares with 'culprit doctor --build-mpi': the flags for injected code, and the sources of an MPI's shim.

# Always optimised: the thread entry and the locks' slow paths must be tail calls, or their frames would be in the stacks.
# Unwind tables let exceptions and cancellation pass through a wrapper.
set(CULPRIT_INJECTED_FLAGS
  -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics -fasynchronous-unwind-tables -ftls-model=initial-exec
  -fvisibility=hidden -U_FORTIFY_SOURCE)

block(PROPAGATE CULPRIT_SHIM_HASH)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src
    src/cluster/module.* src/runtime/mpi/host.hpp src/runtime/mpi/shim/* src/runtime/x86_64.hpp src/wire/*.hpp)
  set(hashes "")
  foreach(file IN LISTS files)
    configure_file(src/${file} ${PROJECT_BINARY_DIR}/share/culprit/mpi-sources/${file} COPYONLY)
    get_filename_component(folder ${file} DIRECTORY)
    install(FILES src/${file} DESTINATION share/culprit/mpi-sources/${folder})
    file(SHA256 ${PROJECT_SOURCE_DIR}/src/${file} hash)
    string(APPEND hashes ${hash})
  endforeach()
  string(SHA256 hash ${hashes})
  string(SUBSTRING ${hash} 0 12 CULPRIT_SHIM_HASH)
endblock()
