# Apart, so that unit tests can have a temporary folder without building the rest.
add_library(weft_scratch STATIC places.cpp)
add_library(weft::scratch ALIAS weft_scratch)
target_include_directories(weft_scratch PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(weft_scratch PUBLIC weft::base)
weft_strict_warnings(weft_scratch)
