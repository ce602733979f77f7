# CPack runs this on the installed files, before it packs them.
cmake_policy(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/Licences.cmake)

cmake_path(SET prefix NORMALIZE ${CPACK_TEMPORARY_DIRECTORY}/${CPACK_PACKAGING_INSTALL_PREFIX})
# Not the runtime and the shims, whose names are in the stacks that Culprit reads.
execute_process(COMMAND ${CPACK_CULPRIT_STRIP} ${prefix}/bin/culprit COMMAND_ERROR_IS_FATAL ANY)

if(CPACK_GENERATOR STREQUAL "DEB")
  include(${CMAKE_CURRENT_LIST_DIR}/deb/Stage.cmake)
else()
  include(${CMAKE_CURRENT_LIST_DIR}/tarball/Stage.cmake)
endif()
# Whatever the packager's umask.
execute_process(COMMAND chmod -R u+w,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
