# The benchmark's probe reads a live fabric too.
set(live_sources live_fabric.cpp sa_levels.cpp)
add_library(weft_live STATIC ${live_sources})
target_link_libraries(weft_live PUBLIC weft::actors)
weft_strict_warnings(weft_live)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources ${live_sources})
add_executable(weft ${sources})
target_include_directories(weft PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_compile_definitions(weft PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft PRIVATE
  CLI11::CLI11
  nlohmann_json::nlohmann_json
  weft::bench
  weft::control
  weft_live
)
weft_strict_warnings(weft)
