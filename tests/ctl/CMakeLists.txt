add_executable(static-program static_program.c)
target_link_options(static-program PRIVATE -static)

foreach(level O0 O2)
  add_executable(sites-${level} sites.cc)
  target_compile_options(sites-${level} PRIVATE -${level})
  target_link_libraries(sites-${level} PRIVATE pthread)
endforeach()

foreach(name plan which_gpu stub control trace ab doctor attach tune exports released static_ggml includes)
  add_python_test(${name})
endforeach()
