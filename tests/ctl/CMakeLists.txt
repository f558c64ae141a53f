add_executable(static-program static_program.c)
target_link_options(static-program PRIVATE -static)

foreach(level O0 O2)
  add_executable(sites-${level} sites.cc)
  target_compile_options(sites-${level} PRIVATE -${level})
  target_link_libraries(sites-${level} PRIVATE pthread)
endforeach()

add_python_tests()
file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
add_python_test(alone alone ${files})
set_tests_properties(alone PROPERTIES RUN_SERIAL TRUE)
