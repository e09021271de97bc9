pkg_check_modules(ibmad REQUIRED IMPORTED_TARGET libibmad)
weft_test(sa weft::sa weft::model PkgConfig::ibmad)
target_include_directories(sa_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
