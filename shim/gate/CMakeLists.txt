# add_bare_library(NAME SOURCE...): a library that needs no other, so that any loader can take it.
function(add_bare_library name)
  add_library(${name} MODULE ${ARGN})
  target_compile_options(${name} PRIVATE ${PRODUCT_WARNINGS} -ffreestanding -fno-stack-protector
                         -fno-sanitize=all $<TARGET_PROPERTY:plan,INTERFACE_COMPILE_OPTIONS>)
  target_link_options(${name} PRIVATE -nostdlib LINKER:-z,defs)
endfunction()

# gate.c says what the gate is for. It finds libplace.so through DT_RPATH, which LD_LIBRARY_PATH
# cannot override. $ORIGIN in the filter's own name would end a setuid program that loaded the gate.
add_bare_library(gate gate.c)
set_target_properties(gate PROPERTIES OUTPUT_NAME place-gate BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH "$ORIGIN")
target_link_options(gate PRIVATE LINKER:--auxiliary=libplace.so,--disable-new-dtags)
add_dependencies(placectl gate)
