# The vendor's compiler is the emulator's, wherever a project expects it.
if(CMAKE_ASC_COMPILER AND NOT CMAKE_ASC_COMPILER MATCHES "(^|/)(bisheng|ccec)$")
  message(FATAL_ERROR "CMAKE_ASC_COMPILER is ${CMAKE_ASC_COMPILER}, and only bisheng is emulated: leave it unset, and "
                      "put a wrapper in CMAKE_ASC_COMPILER_LAUNCHER")
endif()
set(CMAKE_ASC_COMPILER "${SPMD_ASCEND_HOME}/bin/bisheng")
set(CMAKE_ASC_COMPILER_ENV_VAR "ASC")
find_program(CMAKE_AR ar)
configure_file("${CMAKE_CURRENT_LIST_DIR}/CMakeASCCompiler.cmake.in" "${CMAKE_PLATFORM_INFO_DIR}/CMakeASCCompiler.cmake" @ONLY)
