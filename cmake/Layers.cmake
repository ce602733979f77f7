include(${CMAKE_CURRENT_LIST_DIR}/LayerOrder.cmake)

function(culprit_warnings target)
  # GCC 12 reports overlapping copies inside std::string that cannot happen.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
    $<$<BOOL:${CULPRIT_WERROR}>:-Werror>)
endfunction()

# Reading headers is most of the compiler's and the linter's work, so with CULPRIT_JOIN_FOLDERS the files of one folder
# are compiled as one. Their private names must then differ.
function(culprit_join_folders target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${target}/${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CULPRIT_JOIN_FOLDERS} UNITY_BUILD_MODE GROUP)
  # GCC 12 takes an included source for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# For code that runs once for each command or finding, never for each event: optimising it is most of its build time.
function(culprit_cold target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Og>)
endfunction()

# Makes the target `culprit_<name>` from one folder of src/. COLD is for `culprit_cold`.
function(culprit_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "COLD" "" "SOURCES;USES;PRIVATE")
  set(target culprit_${name})
  if(NOT layer_SOURCES)
    add_library(${target} INTERFACE)
    target_include_directories(${target} INTERFACE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${target} INTERFACE ${layer_USES})
    return()
  endif()
  add_library(${target} STATIC ${layer_SOURCES})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PUBLIC ${layer_USES} PRIVATE ${layer_PRIVATE})
  culprit_warnings(${target})
  culprit_join_folders(${target})
  if(layer_COLD)
    culprit_cold(${target})
  endif()
  if(CULPRIT_SANITIZE)
    target_compile_options(${target} PUBLIC -fsanitize=${CULPRIT_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=${CULPRIT_SANITIZE})
  endif()
endfunction()
