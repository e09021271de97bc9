weft_test(options weft::config weft::scratch)
target_compile_definitions(options_test PRIVATE WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
