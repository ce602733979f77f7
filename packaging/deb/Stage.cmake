# Works out the dependencies, and moves files to where Debian has them.

# CPack's own search would take in the modules for --distributed, and so make both MPIs a condition of installing.
set(work ${CPACK_TOPLEVEL_DIRECTORY}/dependencies)
file(WRITE ${work}/debian/control "")
file(GLOB libraries ${prefix}/lib/culprit/*.so)
set(modules ${libraries})
list(FILTER libraries EXCLUDE REGEX "libculprit-exchange-[^/]*$")
list(FILTER modules INCLUDE REGEX "libculprit-exchange-[^/]*$")
if(modules)
  list(PREPEND modules -dSuggests)
endif()
execute_process(COMMAND dpkg-shlibdeps -O --warnings=0 -dDepends ${prefix}/bin/culprit ${libraries} ${modules}
  WORKING_DIRECTORY ${work} OUTPUT_VARIABLE fields ERROR_VARIABLE problem RESULT_VARIABLE status)
if(NOT status EQUAL 0 OR NOT fields MATCHES "shlibs:Depends=([^\n]+)")
  message(FATAL_ERROR "dpkg-shlibdeps failed (${status}). Run scripts/setup packages.\n${problem}")
endif()
set(CPACK_DEBIAN_PACKAGE_DEPENDS ${CMAKE_MATCH_1})
# steer calls functions through gdb, and doctor --build-mpi compiles.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gdb, g++")
if(fields MATCHES "shlibs:Suggests=([^\n]+)")
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS ", ${CMAKE_MATCH_1}")
endif()

file(RENAME ${prefix}/share/zsh/site-functions ${prefix}/share/zsh/vendor-completions)
file(COPY_FILE ${prefix}/share/doc/culprit/LICENSE ${prefix}/share/doc/culprit/copyright)
execute_process(COMMAND gzip -9n ${prefix}/share/man/man1/culprit.1 COMMAND_ERROR_IS_FATAL ANY)
culprit_copy_licences(${prefix}/share/doc/culprit/licences ${CPACK_CULPRIT_BUILT_IN})
