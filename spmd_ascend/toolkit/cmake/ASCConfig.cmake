# find_package(ASC) makes Ascend C a language that project() and enable_language() know.
get_filename_component(SPMD_ASCEND_HOME "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
set(SPMD_ASCEND_HOME "${SPMD_ASCEND_HOME}" CACHE INTERNAL "")
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")

# For the targets of other languages, which may be built in a shell that has not run `spmd-ascend env`.
include_directories(SYSTEM "${SPMD_ASCEND_HOME}/include")
link_directories("${SPMD_ASCEND_HOME}/lib64")

# Line tables let reports name host code. They come first on the command line, so the project's own -g or -g0 wins.
foreach(_spmd_ascend_rule CMAKE_C_COMPILE_OBJECT CMAKE_CXX_COMPILE_OBJECT)
  if(NOT ${_spmd_ascend_rule})
    string(REPLACE "COMPILE_OBJECT" "COMPILER" _spmd_ascend_compiler ${_spmd_ascend_rule})
    set(${_spmd_ascend_rule} "<${_spmd_ascend_compiler}> <DEFINES> <INCLUDES> <FLAGS> -o <OBJECT> -c <SOURCE>")
  endif()
  string(REGEX REPLACE "(-g1 )?<DEFINES>" "-g1 <DEFINES>" ${_spmd_ascend_rule} "${${_spmd_ascend_rule}}")
endforeach()

# For operator projects.
include("${CMAKE_CURRENT_LIST_DIR}/ASCOperators.cmake")
if(NOT ASCEND_AUTOGEN_PATH)
  set(ASCEND_AUTOGEN_PATH "${CMAKE_BINARY_DIR}/autogen")
endif()
if(NOT DEFINED vendor_name)
  set(vendor_name customize)
endif()
