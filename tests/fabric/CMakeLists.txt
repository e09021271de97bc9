weft_test(fabric_files weft::fabric weft::scratch)
target_compile_definitions(fabric_files_test PRIVATE WEFT_SHARED_DIR="${PROJECT_SOURCE_DIR}/../shared")
