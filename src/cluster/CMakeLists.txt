culprit_layer(cluster COLD SOURCES job.cpp site.cpp USES culprit_base culprit_wire PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(culprit_cluster PRIVATE CULPRIT_SHIM_HASH="${CULPRIT_SHIM_HASH}")

# Loaded only for --distributed, so that the program itself needs no MPI.
foreach(kind IN LISTS CULPRIT_MPI_KINDS)
  set(target culprit_exchange_${kind})
  add_library(${target} MODULE module.c)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(${target} SYSTEM PRIVATE ${CULPRIT_${kind}_INCLUDE_DIRS})
  target_link_libraries(${target} PRIVATE ${CULPRIT_${kind}_LINK_LIBRARIES})
  culprit_warnings(${target})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME culprit-exchange-${kind}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/culprit
    INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION lib/culprit)
  add_dependencies(culprit_cluster ${target})
endforeach()
