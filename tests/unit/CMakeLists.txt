find_package(PkgConfig REQUIRED)
pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

file(GLOB sources CONFIGURE_DEPENDS *.c)
set(from_placectl common/cli.c doctor/findings.c doctor/remedy.c
    measure/candidates.c measure/search.c measure/stats.c)
list(TRANSFORM from_placectl PREPEND ${PROJECT_SOURCE_DIR}/shim/ctl/)
add_executable(unit-tests ${sources} ${from_placectl})
target_link_libraries(unit-tests PRIVATE placer m PkgConfig::CHECK)
add_test(NAME unit COMMAND unit-tests)
set_tests_properties(unit PROPERTIES LABELS unit TIMEOUT 300)
