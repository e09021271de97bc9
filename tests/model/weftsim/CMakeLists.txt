# It needs a fabric, so it runs under weftsim as a whole.
add_executable(preload_test preload_test.cpp)
set_target_properties(preload_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_compile_options(preload_test PRIVATE -O0)
target_link_libraries(preload_test PRIVATE weft::wire PkgConfig::umad GTest::gtest_main)
add_dependencies(preload_test weftsim)

add_test(NAME weftsim.preload COMMAND weftsim run tree2:4 -- $<TARGET_FILE:preload_test>)
add_test(NAME weftsim.standard_tools COMMAND weftsim run tree2:8 --
  ${CMAKE_CURRENT_SOURCE_DIR}/standard_tools.sh $<TARGET_FILE:weftsim>)
add_test(NAME weftsim.takeover COMMAND weftsim run tree2:6 --watch-traffic --
  ${CMAKE_CURRENT_SOURCE_DIR}/takeover.sh $<TARGET_FILE:weftsim> $<TARGET_FILE:weftsm>)
add_test(NAME weftsim.torture COMMAND weftsim torture --seed 1 --runs 200)
add_test(NAME weftsim.replay COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/replay.sh $<TARGET_FILE:weftsim>)
# A repair that is under way must stop when an Active link turns out to lead elsewhere.
add_test(NAME weftsim.repair_over_moved_cable COMMAND weftsim torture --seed 33018855 --runs 1)
add_test(NAME weftsim.soak COMMAND weftsim torture --soak 1000)
set_tests_properties(weftsim.preload weftsim.standard_tools weftsim.takeover
  weftsim.torture weftsim.replay weftsim.soak weftsim.repair_over_moved_cable
  PROPERTIES LABELS weftsim TIMEOUT 300)
