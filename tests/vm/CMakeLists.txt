# scripts/test-vm.sh runs this.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(vm-cases ${sources})
target_link_libraries(vm-cases PRIVATE harness ggml-cpu)

add_executable(openmp-program ../ctl/openmp_program.c)
target_compile_options(openmp-program PRIVATE -fopenmp)
target_link_options(openmp-program PRIVATE -fopenmp)
add_dependencies(vm-cases openmp-program)
