find_package(PkgConfig REQUIRED)
pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(unit-tests ${sources} ${PROJECT_SOURCE_DIR}/shim/ctl/measure/stats.c)
target_link_libraries(unit-tests PRIVATE placer m PkgConfig::CHECK)
add_test(NAME unit COMMAND unit-tests)
set_tests_properties(unit PROPERTIES LABELS unit TIMEOUT 300)
