file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/stalls[^/]*$")
add_executable(placectl ${sources})
target_compile_options(placectl PRIVATE ${PRODUCT_WARNINGS})
target_compile_definitions(placectl PRIVATE PLACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(placectl PRIVATE placer m ${CMAKE_DL_LIBS})

include(CheckCSourceCompiles)
find_program(BPF_CLANG NAMES clang)
if(NOT HAVE_LIBBPF_1)
  unset(HAVE_LIBBPF_1 CACHE) # it may have been installed since
endif()
check_c_source_compiles("#include <bpf/libbpf.h>
  int main(void) { return sizeof(char[LIBBPF_MAJOR_VERSION >= 1 ? 1 : -1]); }" HAVE_LIBBPF_1)

# clang finds no kernel headers for the BPF target, so it borrows the C compiler's.
set(object ${CMAKE_CURRENT_BINARY_DIR}/stalls.bpf.o)
list(TRANSFORM CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES PREPEND -idirafter OUTPUT_VARIABLE headers)
set(compile ${BPF_CLANG} -target bpf -O2 -g -Wall -I${PROJECT_SOURCE_DIR} ${headers}
    -c ${CMAKE_CURRENT_SOURCE_DIR}/trace/stalls.bpf.c -o ${object})
set(failed TRUE)
if(BPF_CLANG AND HAVE_LIBBPF_1)
  execute_process(COMMAND ${compile} RESULT_VARIABLE failed)
endif()
if(failed)
  message(STATUS "No clang for BPF, or no libbpf 1.0 headers: placectl trace will use /proc alone")
  target_sources(placectl PRIVATE trace/stalls_none.c)
  return()
endif()

add_custom_command(OUTPUT ${object} COMMAND ${compile} DEPENDS trace/stalls.bpf.c trace/stalls.h
                   VERBATIM)
target_sources(placectl PRIVATE trace/stalls.c)
set_source_files_properties(trace/stalls.c PROPERTIES
  OBJECT_DEPENDS ${object} COMPILE_DEFINITIONS STALLS_OBJECT="${object}")
