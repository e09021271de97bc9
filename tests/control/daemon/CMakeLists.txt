weft_test(daemon weft::harness nlohmann_json::nlohmann_json)
add_dependencies(daemon_test weft weftsm)
