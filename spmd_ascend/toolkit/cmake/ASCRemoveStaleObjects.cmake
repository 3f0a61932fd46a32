# A script that runs first in each build, where Make is not told which headers an object needs: before CMake 3.20.
# It removes each object below the current folder that is older than a file in its list.
cmake_policy(VERSION 3.16)

file(GLOB_RECURSE listings "*.o.headers")
foreach(listing IN LISTS listings)
  string(REGEX REPLACE "\\.headers$" "" object "${listing}")
  file(READ "${listing}" rule)
  string(REGEX REPLACE "^object:|\\\\\n" " " rule "${rule}")
  string(REPLACE "$$" "$" rule "${rule}")
  string(REPLACE "'" "\\'" rule "${rule}")
  separate_arguments(files UNIX_COMMAND "${rule}")
  foreach(file IN LISTS files)
    if("${file}" IS_NEWER_THAN "${object}")  # also if it is gone
      file(REMOVE "${object}")
      break()
    endif()
  endforeach()
endforeach()
