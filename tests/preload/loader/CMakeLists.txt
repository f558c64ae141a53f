# Another caller of the driver with a read-only GOT, and a library that only needs one.
add_library(plugin-needed SHARED ../plugin.c)
target_compile_definitions(plugin-needed PRIVATE LAUNCH_AT_LOAD=0 cudaGraphLaunch=cuGraphLaunch)
target_link_libraries(plugin-needed PRIVATE cuda pthread ${CMAKE_DL_LIBS})
target_link_options(plugin-needed PRIVATE LINKER:-z,relro LINKER:-z,now)
add_library(plugin-outer MODULE ../indexer.c)
target_link_libraries(plugin-outer PRIVATE plugin-needed)
target_link_options(plugin-outer PRIVATE LINKER:--no-as-needed)
add_dependencies(preload-loader plugin-outer)

# Another preload that defines the launch functions alone, and with no version.
add_library(launch-hook MODULE ../../stub/runtime.c)
target_compile_definitions(launch-hook PRIVATE LAUNCH=cudaLaunchKernel GRAPH=cudaGraphLaunch
  SERVED_BY=BY_HIP cudaDeviceSynchronize=not_hooked)
add_dependencies(preload-loader launch-hook)

# The library's own code, with a runtime that records what it is offered.
add_library(offers MODULE offers.c ${PROJECT_SOURCE_DIR}/shim/hooks/opened.c
  ${PROJECT_SOURCE_DIR}/shim/runtimes/imports.c ${PROJECT_SOURCE_DIR}/shim/runtimes/thunks.S)
target_compile_options(offers PRIVATE -ftls-model=initial-exec)
target_link_libraries(offers PRIVATE placer)
target_link_options(offers PRIVATE LINKER:-z,now
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/shim/hooks/exports.map)
add_dependencies(preload-loader offers)
