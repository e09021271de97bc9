# Apart, so that unit tests can have a temporary folder without building the rest.
add_library(weft_scratch STATIC places.cpp)
add_library(weft::scratch ALIAS weft_scratch)
target_include_directories(weft_scratch PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(weft_scratch PUBLIC weft::base)
weft_strict_warnings(weft_scratch)

add_library(weft_harness STATIC
  audit.cpp ibsim.cpp process.cpp sa_watch.cpp simulator.cpp waiting.cpp weftsim.cpp
  ../weftsim/channel.cpp)
add_library(weft::harness ALIAS weft_harness)
target_link_libraries(weft_harness PUBLIC weft::scratch weft::routing
  PRIVATE nlohmann_json::nlohmann_json)
weft_strict_warnings(weft_harness)

add_library(weft_tap MODULE tap/tap.cpp)
target_link_libraries(weft_tap PRIVATE ${CMAKE_DL_LIBS})
# It runs inside ibsim, which has no sanitizer runtime.
target_compile_options(weft_tap PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(weft_tap PRIVATE -fno-sanitize=all)

file(GLOB sources CONFIGURE_DEPENDS probe/*.cpp)
add_executable(weft_probe ${sources})
target_link_libraries(weft_probe PRIVATE weft::live PkgConfig::umad)

# Programs find these two in ../lib/weft, both here and once installed.
foreach(helper weft_tap weft_probe)
  target_include_directories(${helper} PRIVATE ${PROJECT_SOURCE_DIR}/tools)
  set_target_properties(${helper} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/weft
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/weft)
  weft_strict_warnings(${helper})
  add_dependencies(weft_harness ${helper})
  install(TARGETS ${helper} DESTINATION lib/weft)
endforeach()
