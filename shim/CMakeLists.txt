# The placer is a library of its own, since it works from outside a process too.
file(GLOB sources CONFIGURE_DEPENDS base/*.c placer/*.c)
add_library(placer STATIC ${sources})
target_compile_options(placer PRIVATE ${PRODUCT_WARNINGS} -fasynchronous-unwind-tables
                       -ftls-model=initial-exec)
target_link_libraries(placer PUBLIC plan pthread ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS gpu/*.[cS] teams/*.[cS] preload/*.c hooks/*.[cS])
add_library(place SHARED ${sources})
target_compile_options(place PRIVATE ${PRODUCT_WARNINGS} -fasynchronous-unwind-tables
                       -ftls-model=initial-exec)
target_link_libraries(place PRIVATE placer)
set_target_properties(place PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/hooks/exports.map)
# Bound at load: a lazy binding would enter the loader from inside a hook, and needs a large stack.
target_link_options(place PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hooks/exports.map
  LINKER:-z,now LINKER:-z,nodelete LINKER:--gc-sections LINKER:--as-needed)

# With an unwinder of our own, the system's libgcc_s is not loaded ahead of the newer one that an
# engine may bring, and preload/frames.c takes the place of its search.
target_link_options(place PRIVATE -static-libgcc)
