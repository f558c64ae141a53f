# Fuzzers need clang and PLACE_SANITIZE=fuzzer-no-link,...; otherwise they are only compiled.
foreach(name capture settings files)
  if(PLACE_SANITIZE MATCHES fuzzer)
    add_executable(fuzz-${name} ${name}.c)
    target_link_libraries(fuzz-${name} PRIVATE plan -fsanitize=fuzzer)
  else()
    add_library(fuzz-${name} OBJECT ${name}.c)
  endif()
endforeach()
