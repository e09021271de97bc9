# Reads a running fabric, for `weft check --live` and for the harness's probe.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_live STATIC ${sources})
add_library(weft::live ALIAS weft_live)
target_include_directories(weft_live PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(weft_live PUBLIC weft::actors)
weft_strict_warnings(weft_live)
