# The test builds these itself, in several ways; here they are only checked.
add_library(programs OBJECT threads.c one_cpu.c)
add_python_tests()
set_tests_properties(programs PROPERTIES COST 20)
