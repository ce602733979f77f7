include(${CMAKE_CURRENT_LIST_DIR}/LayerOrder.cmake)

function(culprit_warnings target)
  # GCC 12 reports overlapping copies inside std::string that cannot happen.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
    $<$<BOOL:${CULPRIT_WERROR}>:-Werror>)
endfunction()

# Reading headers and instantiating their templates is most of the compiler's and the linter's work, so with
# CULPRIT_JOIN_SOURCES a target's files are compiled as one. Their private names must then differ within a namespace.
function(culprit_join_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CULPRIT_JOIN_SOURCES} UNITY_BUILD_BATCH_SIZE 0)
  # GCC 12 takes an included source for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# For code that runs once for each command or finding, never for each event: optimising it is most of its build time.
function(culprit_cold target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Og>)
endfunction()

function(culprit_library target type)
  add_library(${target} ${type} ${ARGN})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PUBLIC ${layer_USES} PRIVATE ${layer_PRIVATE})
  culprit_warnings(${target})
  culprit_join_sources(${target})
  if(CULPRIT_SANITIZE)
    target_compile_options(${target} PUBLIC -fsanitize=${CULPRIT_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=${CULPRIT_SANITIZE})
  endif()
endfunction()

# Makes the target `culprit_<name>` from one folder of src/. COLD is for `culprit_cold`. WARM lists further sources that
# are not on the path of each event of a large trace: -O1 compiles them in two thirds of the time.
function(culprit_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "COLD" "" "SOURCES;WARM;USES;PRIVATE")
  set(target culprit_${name})
  if(NOT layer_SOURCES)
    add_library(${target} INTERFACE)
    target_include_directories(${target} INTERFACE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${target} INTERFACE ${layer_USES})
    return()
  endif()
  culprit_library(${target} STATIC ${layer_SOURCES})
  if(layer_WARM)
    culprit_library(${target}_warm OBJECT ${layer_WARM})
    target_compile_options(${target}_warm PRIVATE $<$<CONFIG:Release>:-O1>)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_warm>)
  endif()
  if(layer_COLD)
    culprit_cold(${target})
  else()
    set_property(GLOBAL APPEND PROPERTY CULPRIT_HOT_OBJECTS $<TARGET_OBJECTS:${target}>)
  endif()
endfunction()
