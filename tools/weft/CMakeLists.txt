file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weft ${sources})
target_include_directories(weft PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_compile_definitions(weft PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft PRIVATE
  CLI11::CLI11
  nlohmann_json::nlohmann_json
  weft::bench
  weft::control
  weft::live
)
weft_strict_warnings(weft)
