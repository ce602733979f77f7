# Adds the program's libraries. The runtime and the shims use none of them, so none reaches the user's program.

set(CMAKE_GET_RUNTIME_DEPENDENCIES_PLATFORM linux+elf)
set(CMAKE_GET_RUNTIME_DEPENDENCIES_TOOL objdump)
set(CMAKE_GET_RUNTIME_DEPENDENCIES_COMMAND ${CPACK_CULPRIT_OBJDUMP})
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${prefix}/bin/culprit RESOLVED_DEPENDENCIES_VAR libraries)

# An MPI, or a library that the site preloads, may ask for any part of glibc, and the system's would not match.
set(parts_of_glibc libc.so.6 libm.so.6 libmvec.so.1 libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1 libresolv.so.2 libanl.so.1)
set(libc ${libraries})
list(FILTER libc INCLUDE REGEX "/libc\\.so\\.6$")
list(GET libc 0 libc)
get_filename_component(glibc_folder ${libc} DIRECTORY)
list(TRANSFORM parts_of_glibc PREPEND ${glibc_folder}/ OUTPUT_VARIABLE glibc)

file(MAKE_DIRECTORY ${prefix}/libexec ${prefix}/loader ${prefix}/lib/culprit/bundled ${prefix}/lib/culprit/glibc)
foreach(library IN LISTS libraries glibc)
  get_filename_component(name ${library} NAME)
  if(name MATCHES "^ld-linux")
    file(COPY_FILE ${library} ${prefix}/loader/culprit)
  elseif(name IN_LIST parts_of_glibc)
    file(COPY_FILE ${library} ${prefix}/lib/culprit/glibc/${name})
  else()
    file(COPY_FILE ${library} ${prefix}/lib/culprit/bundled/${name})
  endif()
endforeach()
file(RENAME ${prefix}/bin/culprit ${prefix}/libexec/culprit)
file(COPY_FILE ${CPACK_CULPRIT_LAUNCHER} ${prefix}/bin/culprit)

culprit_copy_licences(${prefix}/share/doc/culprit/licences ${CPACK_CULPRIT_BUILT_IN} ${libraries})
