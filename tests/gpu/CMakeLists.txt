# The target cuda-engines builds engine.cu against the static and the shared CUDA runtime.
find_program(NVCC nvcc)
if(NOT NVCC)
  return()
endif()
get_filename_component(toolkit ${NVCC} REALPATH)
get_filename_component(toolkit ${toolkit}/../.. ABSOLUTE)
set(options ${PROJECT_SOURCE_DIR}/tests/stub/options.cc)
add_custom_command(OUTPUT engine.o options.o
  DEPENDS engine.cu ../stub/gaps.h ../stub/options.h ../stub/work.h ${options}
  COMMAND ${NVCC} -O2 -std=c++17 -I${PROJECT_SOURCE_DIR} -c ${CMAKE_CURRENT_SOURCE_DIR}/engine.cu ${options})
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/cuda-engine-static ${PROJECT_BINARY_DIR}/cuda-engine-shared
  DEPENDS engine.o options.o
  COMMAND ${NVCC} -cudart static engine.o options.o -o ${PROJECT_BINARY_DIR}/cuda-engine-static
  COMMAND ${NVCC} -cudart shared -Xlinker -rpath=${toolkit}/lib64:${toolkit}/lib engine.o options.o
          -o ${PROJECT_BINARY_DIR}/cuda-engine-shared)
add_custom_target(cuda-engines DEPENDS ${PROJECT_BINARY_DIR}/cuda-engine-static)
