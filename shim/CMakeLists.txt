# The placer is a library of its own, since it works from outside a process too.
file(GLOB sources CONFIGURE_DEPENDS base/*.c placer/*.c)
add_library(placer STATIC ${sources})
target_compile_options(placer PRIVATE ${PRODUCT_WARNINGS} -fasynchronous-unwind-tables
                       -ftls-model=initial-exec)
target_link_libraries(placer PUBLIC plan pthread ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS core/*.c gpu/*.[cS] runtimes/*.[cS] hooks/*.[cS])
add_library(place SHARED ${sources})
target_compile_options(place PRIVATE ${PRODUCT_WARNINGS} -fasynchronous-unwind-tables
                       -ftls-model=initial-exec)
target_link_libraries(place PRIVATE placer)
# A source file in runtimes/ may embed the Python script of the same name; see runtimes/python.h.
file(GLOB scripts CONFIGURE_DEPENDS runtimes/*.py)
foreach(script ${scripts})
  string(REGEX REPLACE "py$" "c" source ${script})
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${script}
                              COMPILE_DEFINITIONS SCRIPT_PATH="${script}")
endforeach()
set_target_properties(place PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/hooks/exports.map)
# Bound at load: a lazy binding would enter the loader from inside a hook, and needs a large stack.
target_link_options(place PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hooks/exports.map
  LINKER:-z,now LINKER:-z,nodelete LINKER:--gc-sections LINKER:--as-needed)

# With an unwinder of our own, the system's libgcc_s is not loaded ahead of the newer one that an
# engine may bring, and core/frames.c takes the place of its search.
target_link_options(place PRIVATE -static-libgcc)
