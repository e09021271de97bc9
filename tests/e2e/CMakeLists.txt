weft_test(e2e weft::bench nlohmann_json::nlohmann_json)
add_dependencies(e2e_test weft weftsim weftsm)
target_compile_definitions(e2e_test PRIVATE WEFT_SHARED_DIR="${PROJECT_SOURCE_DIR}/../shared")
