# A script that writes aclrtlaunch_<kernel>.h into HEADERS for each kernel of LIBRARY. It touches none that is current.
file(STRINGS "${LIBRARY}" symbols REGEX "^spmd_kernel_[A-Za-z_0-9]+$")
foreach(symbol IN LISTS symbols)
  string(REGEX REPLACE "^spmd_kernel_(.*)" "\\1" KERNEL "${symbol}")
  configure_file("${CMAKE_CURRENT_LIST_DIR}/../include/aclrtlaunch.h.in" "${HEADERS}/aclrtlaunch_${KERNEL}.h" @ONLY)
endforeach()
