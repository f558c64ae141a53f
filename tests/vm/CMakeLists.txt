# scripts/test-vm.sh runs this.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(vm-cases ${sources})
target_link_libraries(vm-cases PRIVATE harness ggml-cpu)

add_executable(openmp-program ../ctl/openmp_program.c)
add_library(generated MODULE ../ctl/openmp_program.c)
target_compile_definitions(generated PRIVATE ENTRY=PyInit_kernel FROM_INDUCTOR PARALLEL_FOR)
foreach(target openmp-program generated)
  target_compile_options(${target} PRIVATE -fopenmp)
  target_link_options(${target} PRIVATE -fopenmp)
  add_dependencies(vm-cases ${target})
endforeach()
