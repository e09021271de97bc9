find_package(benchmark REQUIRED)

add_executable(routing_benchmark routing_benchmark.cpp)
target_link_libraries(routing_benchmark PRIVATE weft::routing benchmark::benchmark)
weft_strict_warnings(routing_benchmark)
