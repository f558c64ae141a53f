set(folder libplace)

add_executable(deliver deliver.c)
target_compile_options(deliver PRIVATE ${PRODUCT_WARNINGS})
# The compiler's unwinder may want a function of glibc 2.35. Neither program ever unwinds.
foreach(program placectl deliver)
  target_link_options(${program} PRIVATE -static LINKER:--gc-sections,--defsym=_dl_find_object=abort)
endforeach()

# A loader that cannot use a preload says so in every process, but passes over an auxiliary filter in
# silence. So /etc/ld.so.preload names this empty library, which has libplace as such a filter.
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/gate.c CONTENT "")
add_library(gate MODULE ${CMAKE_CURRENT_BINARY_DIR}/gate.c)
set_target_properties(gate PROPERTIES PREFIX "")
target_link_options(gate PRIVATE -nostdlib LINKER:--auxiliary=/${folder}/libplace.so)

# It does not pass over a library that the filter needs. Two of those are empty since glibc 2.34, so
# an image may leave them out. Each gets an empty stand-in, which counts only if the real one is missing.
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/versions CONTENT
     "GLIBC_2.2.5 {}; GLIBC_2.3.2 {}; GLIBC_2.3.3 {}; GLIBC_2.3.4 {}; GLIBC_2.12 {}; GLIBC_2.17 {};")
foreach(name libpthread.so.0 libdl.so.2)
  add_library(no-${name} MODULE ${CMAKE_CURRENT_BINARY_DIR}/gate.c)
  set_target_properties(no-${name} PROPERTIES PREFIX "" SUFFIX "")
  target_link_options(no-${name} PRIVATE -nostdlib LINKER:-soname=${name}
                      LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/versions)
  target_link_options(gate PRIVATE LINKER:--auxiliary=${name},--auxiliary=/${folder}/no-${name})
  add_dependencies(gate no-${name})
  install(TARGETS no-${name} DESTINATION ${folder})
endforeach()
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/ld.so.preload CONTENT "/${folder}/gate.so\n")

install(TARGETS deliver DESTINATION .)
install(TARGETS placectl place gate DESTINATION ${folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ld.so.preload DESTINATION ${folder})
