find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
# The system's own has the OTF2 module that scripts/setup installs.
if(NOT DEFINED Python3_EXECUTABLE AND EXISTS /usr/bin/python3)
  set(Python3_EXECUTABLE /usr/bin/python3)
endif()
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

add_test(NAME layers COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}/src -P ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake)
add_test(NAME layers.catches_a_violation
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${CMAKE_CURRENT_BINARY_DIR}/upside_down -P ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/upside_down/base/wrong.hpp "#include \"report/text.hpp\"\n")
set_tests_properties(layers.catches_a_violation PROPERTIES PASS_REGULAR_EXPRESSION "base may not use report")

# Beside the program, so that it finds the runtime in the same way.
add_executable(unit_tests
  unit/analysis_test.cpp unit/clocks_test.cpp unit/code_map_test.cpp
  unit/plan_test.cpp unit/properties_test.cpp unit/ranks_test.cpp
  unit/recording_test.cpp unit/secrets_test.cpp unit/small_parts_test.cpp unit/tuner_test.cpp unit/windows_test.cpp
  unit/words_test.cpp)
target_link_libraries(unit_tests PRIVATE culprit_report culprit_solver GTest::gtest_main rapidcheck)
target_compile_definitions(unit_tests PRIVATE
  CULPRIT_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures"
  CULPRIT_KNOWLEDGE="${PROJECT_SOURCE_DIR}/knowledge"
  CULPRIT_BARRIERS="$<TARGET_FILE:benchmark_barriers>")
add_dependencies(unit_tests culprit_runtime benchmark_barriers)
culprit_warnings(unit_tests)
culprit_cold(unit_tests)
culprit_join_sources(unit_tests)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
include(GoogleTest)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT RC_PARAMS=seed=1 LABELS exact)

add_subdirectory(fuzz)

file(GLOB suites CONFIGURE_DEPENDS end_to_end/test_*.py)
foreach(suite IN LISTS suites)
  get_filename_component(module ${suite} NAME_WE)
  string(REPLACE "test_" "end_to_end." name ${module})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B run.py ${module}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/end_to_end)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT CULPRIT_BUILD=${PROJECT_BINARY_DIR} RUN_SERIAL ON TIMEOUT 900)
endforeach()
# scripts/sanitize runs the tests with this label, many times slower.
set_tests_properties(end_to_end.golden PROPERTIES LABELS exact TIMEOUT 3600)
