# The older projects' commands: kernels in .cpp files, and a header aclrtlaunch_<kernel>.h for each.
include("${CMAKE_CURRENT_LIST_DIR}/ASCConfig.cmake")
enable_language(ASC)

# A macro may make a kernel's name, which then shows only in the built library. So whatever links that waits for a step
# that reads its symbols.
function(_spmd_ascend_add_launch_headers_step target headers)
  add_custom_target(${target}_launch_headers ALL
    COMMAND "${CMAKE_COMMAND}" "-DLIBRARY=$<TARGET_FILE:${target}>" "-DHEADERS=${headers}"
            -P "${SPMD_ASCEND_HOME}/cmake/ASCLaunchHeaders.cmake" VERBATIM)
  add_dependencies(${target}_launch_headers ${target})
  add_library(${target}_with_launch_headers INTERFACE IMPORTED GLOBAL)
  add_dependencies(${target}_with_launch_headers ${target}_launch_headers)
  target_link_libraries(${target} INTERFACE "$<BUILD_INTERFACE:${target}_with_launch_headers>")
endfunction()

function(ascendc_library target)
  cmake_parse_arguments(given "STATIC;SHARED" "" "" ${ARGN})
  set(sources ${given_UNPARSED_ARGUMENTS})
  if(given_SHARED)
    add_library(${target} SHARED ${sources})
  else()
    add_library(${target} STATIC ${sources})
  endif()
  set_source_files_properties(${sources} PROPERTIES LANGUAGE ASC)
  set_property(TARGET ${target} PROPERTY _spmd_ascend_prefers_soc TRUE)
  # The vendor builds these files in a project of their own, so a folder's options may be ones that only g++ takes.
  get_property(inherited TARGET ${target} PROPERTY COMPILE_OPTIONS)
  list(FILTER inherited EXCLUDE REGEX "^-([fhlW]|s$)")
  set_property(TARGET ${target} PROPERTY COMPILE_OPTIONS "${inherited}")
  target_compile_definitions(${target} PRIVATE SPMD_LAUNCH_GIVES_CODE)

  # The header does not depend on a kernel's parameters, so its name is all that is needed.
  set(headers "${CMAKE_BINARY_DIR}/include/${target}")
  file(MAKE_DIRECTORY "${headers}")
  foreach(source IN LISTS sources)
    file(READ "${source}" text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
    string(REGEX MATCHALL "__global__[^;{]*void[ \t\r\n]+[A-Za-z_][A-Za-z_0-9]*" definitions "${text}")
    foreach(definition IN LISTS definitions)
      string(REGEX REPLACE "[ \t\r\n]+" " " definition "${definition}")
      string(REGEX REPLACE ".* " "" KERNEL "${definition}")
      configure_file("${SPMD_ASCEND_HOME}/include/aclrtlaunch.h.in" "${headers}/aclrtlaunch_${KERNEL}.h" @ONLY)
    endforeach()
  endforeach()
  _spmd_ascend_add_launch_headers_step(${target} "${headers}")
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${headers}>")
  target_link_libraries(${target} INTERFACE "${SPMD_ASCEND_HOME}/lib64/libspmd_ascend.so")
  install(TARGETS ${target} DESTINATION lib)
  install(DIRECTORY "${headers}" DESTINATION include)
endfunction()

# A file for aclrtBinaryLoadFromFile. Despite its name it is a shared library, which carries the kernels' sources.
function(ascendc_fatbin_library target)
  add_library(${target} MODULE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE ASC)
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX ".o" _spmd_ascend_prefers_soc TRUE)
  install(TARGETS ${target} DESTINATION "fatbin/${target}")
endfunction()

function(_spmd_ascend_without_scope result)
  set(items ${ARGN})
  list(FILTER items EXCLUDE REGEX "^PRIVATE$")
  set(${result} ${items} PARENT_SCOPE)
endfunction()

function(ascendc_compile_options target)
  _spmd_ascend_without_scope(items ${ARGN})
  set(property COMPILE_OPTIONS)
  foreach(item IN LISTS items)
    if(item STREQUAL "-forward-options-to-host-compiler")
      set(property _spmd_ascend_host_options)  # ASCTargets.cmake puts them behind those of later calls
    else()
      set_property(TARGET ${target} APPEND PROPERTY ${property} "${item}")
    endif()
  endforeach()
endfunction()

function(ascendc_compile_definitions target)
  _spmd_ascend_without_scope(items ${ARGN})
  target_compile_definitions(${target} PRIVATE ${items})
endfunction()

function(ascendc_include_directories target)
  _spmd_ascend_without_scope(items ${ARGN})
  target_include_directories(${target} PRIVATE ${items})
endfunction()

# Projects link this for the runtime's headers.
if(NOT TARGET host_intf_pub)
  add_library(host_intf_pub INTERFACE IMPORTED GLOBAL)
  set_property(TARGET host_intf_pub PROPERTY INTERFACE_LINK_LIBRARIES "${SPMD_ASCEND_HOME}/lib64/libspmd_ascend.so")
endif()
