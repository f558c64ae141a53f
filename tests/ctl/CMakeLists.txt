add_executable(static-program static_program.c)
target_link_options(static-program PRIVATE -static)

foreach(level O0 O2)
  add_executable(sites-${level} sites.cc)
  target_compile_options(sites-${level} PRIVATE -${level})
  target_link_libraries(sites-${level} PRIVATE pthread)
endforeach()

add_python_tests()
# The long ones start first.
set_tests_properties(doctor serve views openmp control PROPERTIES COST 20)
