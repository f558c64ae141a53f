file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(plan STATIC ${sources})
target_compile_options(plan PRIVATE ${PRODUCT_WARNINGS})
