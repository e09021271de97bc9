set(script ${CMAKE_CURRENT_SOURCE_DIR}/route_and_check.sh)
foreach(case route what_if bad_input check_dumps ibdmchk real_fabrics)
  add_test(NAME cli.${case} COMMAND ${script} ${case} $<TARGET_FILE_DIR:weft>)
  set_tests_properties(cli.${case} PROPERTIES LABELS cli TIMEOUT 300 SKIP_RETURN_CODE 77)
endforeach()

add_test(NAME cli.check_live
  COMMAND weftsim run torus:5x5:1 -- ${script} check_live $<TARGET_FILE_DIR:weft>)
set_tests_properties(cli.check_live PROPERTIES LABELS cli TIMEOUT 300)
