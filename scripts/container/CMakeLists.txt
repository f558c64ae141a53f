set(folder libplace)

add_executable(deliver deliver.c)
target_compile_options(deliver PRIVATE ${PRODUCT_WARNINGS})
# The compiler's unwinder may want a function of glibc 2.35. Neither program ever unwinds.
foreach(program placectl deliver)
  target_link_options(${program} PRIVATE -static LINKER:--gc-sections,--defsym=_dl_find_object=abort)
endforeach()

add_bare_library(start start.c ${PROJECT_SOURCE_DIR}/plan/base/system_call.S)
set_target_properties(start PROPERTIES PREFIX "")

# The loader passes over the gate's filter if it cannot use that, but not over a missing library that
# the filter needs, and an image may leave out two of those. Each gets an empty stand-in, which counts
# only if the real one is missing. libplace is linked against the stand-ins, so that it asks for no
# version of theirs.
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/empty.c CONTENT "")
foreach(name libpthread.so.0 libdl.so.2)
  add_library(no-${name} SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
  set_target_properties(no-${name} PROPERTIES PREFIX "" SUFFIX "" NO_SONAME ON)
  target_link_options(no-${name} PRIVATE -nostdlib LINKER:-soname=${name})
  target_link_options(gate PRIVATE LINKER:--auxiliary=${name},--auxiliary=/${folder}/no-${name})
  target_link_options(place BEFORE PRIVATE LINKER:--no-as-needed,$<TARGET_FILE:no-${name}>)
  add_dependencies(place no-${name})
  install(TARGETS no-${name} DESTINATION ${folder})
endforeach()
foreach(target placer place)
  target_compile_options(${target} PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/optional.h)
endforeach()

install(TARGETS deliver DESTINATION .)
install(TARGETS placectl place gate start DESTINATION ${folder})

# The recipes and manifests of 0.3.0 name these two files, and must still start with this image.
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/ld.so.preload CONTENT "/${folder}/gate.so\n")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ld.so.preload DESTINATION ${folder})
install(PROGRAMS $<TARGET_FILE:gate> DESTINATION ${folder} RENAME gate.so)
