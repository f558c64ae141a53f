set(folder libplace)

add_executable(deliver deliver.c)
target_compile_options(deliver PRIVATE ${PRODUCT_WARNINGS})
# The compiler's unwinder may want a function of glibc 2.35. Neither program ever unwinds.
foreach(program placectl deliver)
  target_link_options(${program} PRIVATE -static LINKER:--gc-sections,--defsym=_dl_find_object=abort)
endforeach()

# A loader that cannot use a preload says so in every process, but passes over an auxiliary filter in
# silence. So /etc/ld.so.preload names this empty library, which has libplace as such a filter.
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/empty.c CONTENT "")
add_library(gate MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
set_target_properties(gate PROPERTIES PREFIX "")
target_link_options(gate PRIVATE -nostdlib LINKER:--auxiliary=/${folder}/libplace.so)

# It does not pass over a library that the filter needs, and an image may leave out two of those. Each
# gets an empty stand-in, which counts only if the real one is missing. libplace is linked against the
# stand-ins, so that it asks for no version of theirs.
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
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/ld.so.preload CONTENT "/${folder}/gate.so\n")

install(TARGETS deliver DESTINATION .)
install(TARGETS placectl place gate DESTINATION ${folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ld.so.preload DESTINATION ${folder})
