add_executable(bench-costs costs.c)
target_link_libraries(bench-costs PRIVATE cudart cuda pthread ${CMAKE_DL_LIBS})
target_link_options(bench-costs PRIVATE LINKER:--no-as-needed)

add_executable(bench-requests requests.c)
target_link_libraries(bench-requests PRIVATE cuda pthread)

add_executable(large-node large_node.c)

add_python_tests()
