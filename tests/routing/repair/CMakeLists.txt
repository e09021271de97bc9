weft_test(repair weft::routing)
target_include_directories(repair_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_sources(repair_test PRIVATE ../graph/graph_test.cpp ../verifier/verifier_test.cpp)
