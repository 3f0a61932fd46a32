set(CMAKE_ASC_COMPILER "${SPMD_ASCEND_HOME}/bin/bisheng")
set(CMAKE_ASC_COMPILER_ENV_VAR "ASC")
find_program(CMAKE_AR ar)
configure_file("${CMAKE_CURRENT_LIST_DIR}/CMakeASCCompiler.cmake.in" "${CMAKE_PLATFORM_INFO_DIR}/CMakeASCCompiler.cmake" @ONLY)
