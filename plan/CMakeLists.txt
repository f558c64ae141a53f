file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.[cS])
add_library(plan STATIC ${sources})
target_compile_options(plan PRIVATE ${PRODUCT_WARNINGS})

# A preloaded library that is built without control-flow protection turns it off for the whole
# process. Everything that links `plan` is built with it.
include(CheckCCompilerFlag)
check_c_compiler_flag(-mbranch-protection=standard HAVE_ARM_BRANCH_PROTECTION)
check_c_compiler_flag(-fcf-protection=full HAVE_X86_BRANCH_PROTECTION)
if(HAVE_X86_BRANCH_PROTECTION)
  target_compile_options(plan PUBLIC -fcf-protection=full)
elseif(HAVE_ARM_BRANCH_PROTECTION)
  target_compile_options(plan PUBLIC -mbranch-protection=standard)
endif()
