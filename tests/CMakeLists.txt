option(PLACE_PRELOAD_TESTS_ONLY "Build only tests/preload, which needs no C++ compiler" OFF)
option(PLACE_UNIT_TESTS "Build tests/unit, which needs Check" ON)
if(NOT PLACE_PRELOAD_TESTS_ONLY)
  enable_language(CXX)
  set(CMAKE_CXX_STANDARD 17)
endif()

find_program(PYTHON python3)
set(SHIELD ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/shield.py)

add_subdirectory(stub)
add_subdirectory(preload)
add_subdirectory(fuzz)
if(PLACE_PRELOAD_TESTS_ONLY)
  return()
endif()

function(add_python_test name runner)
  add_test(NAME ${name} COMMAND ${SHIELD} ${PYTHON} -B -m ${runner} -v ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
    ENVIRONMENT "BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests")
endfunction()

# A test for each test_NAME.py in the current folder.
function(add_python_tests)
  file(GLOB files CONFIGURE_DEPENDS test_*.py)
  foreach(file ${files})
    string(REGEX REPLACE ".*/test_(.*)\\.py$" "\\1" name ${file})
    add_python_test(${name} unittest test_${name})
  endforeach()
endfunction()

if(PLACE_UNIT_TESTS)
  add_subdirectory(unit)
endif()
add_subdirectory(bench)
add_subdirectory(ctl)
add_subdirectory(programs)
add_subdirectory(vm)
