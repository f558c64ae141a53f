option(PLACE_PRELOAD_TESTS_ONLY "Build only tests/preload, which needs a C compiler alone" OFF)
if(NOT PLACE_PRELOAD_TESTS_ONLY)
  enable_language(CXX)
  set(CMAKE_CXX_STANDARD 17)
endif()

add_subdirectory(stub)
add_subdirectory(preload)
