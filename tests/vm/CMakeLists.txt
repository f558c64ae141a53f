# scripts/test-vm.sh runs this.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(vm-cases ${sources})
target_link_libraries(vm-cases PRIVATE harness ggml-cpu)
