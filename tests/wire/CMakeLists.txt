pkg_check_modules(ibmad REQUIRED IMPORTED_TARGET libibmad)
weft_test(wire_smp weft::wire PkgConfig::ibmad)
