# ctest reads this before its tests. Where SPMD_ASCEND is set, it makes ctest say which finding has failed a test.
#
# ctest quotes nothing of a test's output in its summary or its JUnit file, but only the expression that has matched it.
# So each kind gets one. They also fail a test whose PASS_REGULAR_EXPRESSION makes ctest ignore its exit status.
if("$ENV{SPMD_ASCEND}" STREQUAL "" OR CMAKE_VERSION VERSION_LESS 3.18 OR COMMAND _add_test)
  return()
endif()

function(add_test)
  # A plain ${ARGV} would split the arguments that have semicolons, and drop the empty ones.
  set(arguments "")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE ${last})
    string(APPEND arguments " \"\${ARGV${index}}\"")
  endforeach()
  cmake_language(EVAL CODE "_add_test(${arguments})")
  set_tests_properties("${ARGV0}" PROPERTIES FAIL_REGULAR_EXPRESSION "@FAILURE_EXPRESSIONS@")
endfunction()
