# What is installed beside the program, and the two packages that CPack makes of it all.

install(FILES ../include/culprit.h ../include/culprit.f90 DESTINATION include)
install(FILES ../LICENSE ../README.md DESTINATION share/doc/culprit)
install(DIRECTORY ../docs/ DESTINATION share/doc/culprit/docs)
install(DIRECTORY ../schema/ DESTINATION share/culprit/schema)

# Fills in the template for `kind` from the command line's own definitions.
function(culprit_reference kind path)
  set(output ${PROJECT_BINARY_DIR}/${path})
  get_filename_component(folder ${path} DIRECTORY)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  add_custom_command(OUTPUT ${output}
    COMMAND culprit_reference ${kind} ${CMAKE_CURRENT_SOURCE_DIR}/reference/${kind}.in ${output}
    DEPENDS culprit_reference reference/${kind}.in
    VERBATIM)
  add_custom_target(culprit_${kind} ALL DEPENDS ${output})
  install(FILES ${output} DESTINATION ${folder})
endfunction()

culprit_reference(man share/man/man1/culprit.1)
culprit_reference(bash share/bash-completion/completions/culprit)
culprit_reference(zsh share/zsh/site-functions/_culprit)
culprit_reference(fish share/fish/vendor_completions.d/culprit.fish)

add_executable(culprit_launcher tarball/launcher.c)
target_link_options(culprit_launcher PRIVATE -nostartfiles)
culprit_warnings(culprit_launcher)

# A file of each library that is compiled or embedded into Culprit, by which its package and licence are found.
set(CPACK_CULPRIT_BUILT_IN ${CLI11_DIR} ${nlohmann_json_DIR} ${Eigen3_DIR} ${tsl-robin-map_DIR}
  ${Boost_INCLUDE_DIRS}/boost/version.hpp ${clips_LIBRARY} ${iberty_LIBRARY} ${CULPRIT_D3})
set(CPACK_CULPRIT_LAUNCHER ${CMAKE_CURRENT_BINARY_DIR}/culprit_launcher)
set(CPACK_CULPRIT_STRIP ${CMAKE_STRIP})
set(CPACK_CULPRIT_OBJDUMP ${CMAKE_OBJDUMP})

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/Stage.cmake)
set(CPACK_PACKAGE_FILE_NAME culprit-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_PACKAGE_CONTACT "The Culprit authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "tells why a parallel program is slow")
set(CPACK_PACKAGE_DESCRIPTION
  "Culprit runs an unmodified threaded, OpenMP or MPI program once and answers
with ranked causes: the source line responsible, who waits for it, and the
time that a fix would save.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/deb/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
