culprit_layer(report COLD
  SOURCES behaviour.cpp comparison.cpp devices.cpp evidence.cpp html.cpp html_picture.cpp json.cpp json_live.cpp json_studies.cpp
          live.cpp page.cpp pattern.cpp scaling.cpp search.cpp text.cpp
          core_time.cpp next_steps.cpp table.cpp words.cpp
  USES culprit_base culprit_diagnosis culprit_store
  PRIVATE Boost::headers nlohmann_json::nlohmann_json)

find_file(CULPRIT_D3 d3.min.js PATHS /usr/share/nodejs/d3/dist DOC "d3, version 5, for the visual report" NO_DEFAULT_PATH)
if(NOT CULPRIT_D3)
  message(FATAL_ERROR "d3 is missing. Run scripts/setup, or give -DCULPRIT_D3=FILE with the d3.min.js of version 5.")
endif()
set(page ${PROJECT_BINARY_DIR}/share/culprit/report.html)
file(GLOB_RECURSE parts CONFIGURE_DEPENDS html/*)
add_custom_command(OUTPUT ${page}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/html -DD3=${CULPRIT_D3} -DPAGE=${page}
          -DVERSION=${PROJECT_VERSION} -P ${CMAKE_CURRENT_SOURCE_DIR}/Assemble.cmake
  DEPENDS Assemble.cmake ${parts} ${CULPRIT_D3}
  COMMENT "Assembling the visual report" VERBATIM)
add_custom_target(culprit_page ALL DEPENDS ${page})
add_dependencies(culprit_report culprit_page)
install(FILES ${page} DESTINATION share/culprit)
