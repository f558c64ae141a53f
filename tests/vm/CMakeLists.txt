# scripts/test-vm.sh runs this.
add_executable(vm-cases cases.c doctor.c)
target_link_libraries(vm-cases PRIVATE harness ggml-cpu)
