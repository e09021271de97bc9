cmake_minimum_required(VERSION 3.25)
project(route_fabric LANGUAGES CXX)

set(WEFT_GIT_URL "" CACHE STRING "Build Weft from this repository instead of using an installed one")

if(WEFT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED)
endif()

add_executable(route_fabric main.cpp)
target_link_libraries(route_fabric PRIVATE weft::routing)
