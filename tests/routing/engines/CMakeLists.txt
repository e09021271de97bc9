weft_test(engines weft::routing)
target_compile_definitions(engines_test PRIVATE WEFT_SHARED_DIR="${PROJECT_SOURCE_DIR}/../shared")
