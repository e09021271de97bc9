weft_test(policy weft::fabric)
target_compile_definitions(policy_test PRIVATE WEFT_SHARED_DIR="${PROJECT_SOURCE_DIR}/../shared")
