cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.2.0 DESCRIPTION "An InfiniBand subnet manager" LANGUAGES CXX)

option(WEFT_PROGRAMS "Build the programs as well as the routing library" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_TESTS "Build the tests" OFF)
option(WEFT_FUZZ "Link the fuzz targets with libFuzzer; use the fuzz preset" OFF)
option(WEFT_BENCHMARKS "Build the microbenchmarks" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(GNUInstallDirs)
include(cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)

# Each folder uses only those above it.
weft_library(base PUBLIC fmt::fmt Threads::Threads)
weft_library(wire PUBLIC weft::base)
weft_library(config PUBLIC weft::wire)
weft_library(fabric PUBLIC weft::config)
weft_library(routing PUBLIC weft::fabric PRIVATE hwy::hwy)
# At -O2, GCC 12 vectorises no loop of unknown length, and a repair has several over every port.
target_compile_options(weft_routing PRIVATE -ftree-vectorize)
# Highway includes this file once for each instruction set, so it cannot share a unit.
set_source_files_properties(src/routing/graph/lid_masks.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(WEFT_PROGRAMS)
  find_package(spdlog REQUIRED)
  find_package(nlohmann_json REQUIRED)
  find_package(cereal REQUIRED)
  find_package(CLI11 REQUIRED)
  find_package(prometheus-cpp REQUIRED)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(umad REQUIRED IMPORTED_TARGET libibumad)
  pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
  pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
  pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

  weft_library(reactor PUBLIC weft::wire spdlog::spdlog PRIVATE PkgConfig::umad)
  weft_library(state PUBLIC weft::routing PRIVATE cereal::cereal PkgConfig::zstd PkgConfig::sodium)
  weft_library(actors PUBLIC weft::state weft::reactor)
  weft_library(sa PUBLIC weft::actors)
  weft_library(control PUBLIC weft::sa nlohmann_json::nlohmann_json PRIVATE prometheus-cpp::core)

  weft_add_subdirectories(tools)
endif()

include(cmake/Install.cmake)

if(WEFT_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  include(GoogleTest)
  weft_add_subdirectories(tests)
endif()

if(WEFT_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
