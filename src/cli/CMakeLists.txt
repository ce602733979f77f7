culprit_layer(cli COLD
  SOURCES arguments.cpp build_mpi.cpp claims.cpp common.cpp compare.cpp diagnose.cpp doctor.cpp explain.cpp export.cpp model.cpp
          overwrites.cpp prune.cpp record.cpp runs.cpp scale.cpp steer.cpp watch.cpp
  USES culprit_cluster culprit_report culprit_store culprit_studies
  PRIVATE CLI11::CLI11)
list(JOIN CULPRIT_INJECTED_FLAGS " " flags)
target_compile_definitions(culprit_cli PRIVATE
  CULPRIT_VERSION="${PROJECT_VERSION}" CULPRIT_HAS_OMPT=$<BOOL:${CULPRIT_OMPT_FOLDER}> CULPRIT_INJECTED_FLAGS="${flags}")

# The build tree has the layout of an installation, so the program finds its files in the same way in both.
# Of the copies of a template, the linker keeps the first, so the optimised ones lead.
get_property(hot_objects GLOBAL PROPERTY CULPRIT_HOT_OBJECTS)
add_executable(culprit main.cpp ${hot_objects})
target_link_libraries(culprit PRIVATE culprit_cli)
culprit_warnings(culprit)
add_dependencies(culprit culprit_runtime)
# Only the tarball has that folder. An RPATH, unlike a RUNPATH, also holds for the libraries' own libraries, and comes
# before a site's LD_LIBRARY_PATH.
target_link_options(culprit PRIVATE LINKER:--disable-new-dtags)
set_target_properties(culprit PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH $ORIGIN/../lib/culprit/bundled
  INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS culprit RUNTIME DESTINATION bin)

# Writes the manual page and the completions, for packaging/.
add_executable(culprit_reference reference/completions.cpp reference/main.cpp reference/manual.cpp)
target_link_libraries(culprit_reference PRIVATE culprit_cli)
culprit_warnings(culprit_reference)
culprit_cold(culprit_reference)
culprit_join_sources(culprit_reference)
