culprit_layer(cli
  SOURCES arguments.cpp claims.cpp common.cpp compare.cpp diagnose.cpp doctor.cpp explain.cpp export.cpp model.cpp record.cpp runs.cpp scale.cpp
          steer.cpp watch.cpp
  USES culprit_cluster culprit_report culprit_solver culprit_store
  PRIVATE CLI11::CLI11)
target_compile_definitions(culprit_cli PRIVATE CULPRIT_VERSION="${PROJECT_VERSION}")

# The build tree has the layout of an installation, so the program finds its files in the same way in both.
add_executable(culprit main.cpp)
target_link_libraries(culprit PRIVATE culprit_cli)
culprit_warnings(culprit)
add_dependencies(culprit culprit_runtime)
set_target_properties(culprit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS culprit RUNTIME DESTINATION bin)
set_source_files_properties(doctor.cpp PROPERTIES COMPILE_DEFINITIONS CULPRIT_HAS_OMPT=$<BOOL:${CULPRIT_OMPT_FOLDER}>)
