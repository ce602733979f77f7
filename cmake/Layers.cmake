include(${CMAKE_CURRENT_LIST_DIR}/LayerOrder.cmake)

function(culprit_warnings target)
  # GCC 12 reports overlapping copies inside std::string that cannot happen.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
    $<$<BOOL:${CULPRIT_WERROR}>:-Werror>)
endfunction()

# Makes the target `culprit_<name>` from one folder of src/.
function(culprit_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES;PRIVATE")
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
  if(CULPRIT_SANITIZE)
    target_compile_options(${target} PUBLIC -fsanitize=${CULPRIT_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=${CULPRIT_SANITIZE})
  endif()
endfunction()
