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
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/ld.so.preload CONTENT "/${folder}/gate.so\n")

install(TARGETS deliver DESTINATION .)
install(TARGETS placectl place gate DESTINATION ${folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ld.so.preload DESTINATION ${folder})
