# The test builds this itself, in several ways; here it is only checked.
add_library(programs OBJECT threads.c)
add_python_tests()
set_tests_properties(programs PROPERTIES COST 20)
