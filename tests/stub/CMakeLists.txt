# The stand-ins have the real libraries' names, so they get a folder of their own.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)

add_library(cuda SHARED driver.c)
set_target_properties(cuda PROPERTIES SOVERSION 1)
target_link_libraries(cuda PRIVATE pthread)
target_link_options(cuda PRIVATE LINKER:-Bsymbolic)

function(add_runtime name prefix soversion map served_by)
  add_library(${name} SHARED runtime.c)
  set_target_properties(${name} PROPERTIES SOVERSION ${soversion})
  target_compile_definitions(${name} PRIVATE
    LAUNCH=${prefix}LaunchKernel GRAPH=${prefix}GraphLaunch SERVED_BY=${served_by})
  target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${map})
endfunction()
add_runtime(cudart cuda 13 cudart.map BY_RUNTIME)
add_runtime(cudart-copy cuda 13 cudart.map BY_RUNTIME_COPY)
# With no soname, this is needed by its path. Its file is named as the first one's is.
add_runtime(namesake cuda 13 cudart.map BY_RUNTIME_COPY)
set_target_properties(namesake PROPERTIES NO_SONAME ON OUTPUT_NAME cudart SUFFIX .so.13
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/namesake)
add_runtime(amdhip64 hip 5 hip.map BY_HIP)

if(CMAKE_CXX_COMPILER_LOADED)
  add_executable(stub-engine engine.cc options.cc)
  target_link_libraries(stub-engine PRIVATE cuda cudart amdhip64 pthread ${CMAKE_DL_LIBS})
endif()

# One is bound at load with a read-only GOT, as conda-forge builds it; the others lazily.
function(add_ggml name padding binding)
  add_library(${name} SHARED ggml.c)
  target_compile_definitions(${name} PRIVATE PLAN_PADDING=${padding} ${ARGN})
  target_link_libraries(${name} PRIVATE pthread)
  target_link_options(${name} PRIVATE LINKER:-z,relro LINKER:-z,${binding})
endfunction()
add_ggml(ggml-cpu 40 now)
add_ggml(ggml-cpu-other 200 lazy)
add_ggml(ggml-cpu-unfamiliar 40 lazy UNFAMILIAR)
add_ggml(ggml-cpu-ik 40 lazy IK)
