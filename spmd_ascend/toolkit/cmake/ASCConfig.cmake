# find_package(ASC) makes Ascend C a language that project() and enable_language() know.
get_filename_component(SPMD_ASCEND_HOME "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
set(SPMD_ASCEND_HOME "${SPMD_ASCEND_HOME}" CACHE INTERNAL "")
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")

# For the targets of other languages, which may be built in a shell that has not run `spmd-ascend env`.
include_directories(SYSTEM "${SPMD_ASCEND_HOME}/include")
link_directories("${SPMD_ASCEND_HOME}/lib64")
