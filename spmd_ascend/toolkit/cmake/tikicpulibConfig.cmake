# The vendor's CPU mode. A target that links tikicpulib::<chip> has its C++ files compiled as Ascend C.
include("${CMAKE_CURRENT_LIST_DIR}/ASCConfig.cmake")
if(NOT CMAKE_CXX_COMPILE_OBJECT MATCHES "cxx-or-asc")
  set(CMAKE_CXX_COMPILE_OBJECT "\"${SPMD_ASCEND_HOME}/bin/cxx-or-asc\" ${CMAKE_CXX_COMPILE_OBJECT}")
endif()

foreach(chip ${SOC_VERSION} ascend910B1 Ascend910B1 Ascend910B2 Ascend910B3 Ascend910B4
             ascend310B1 Ascend310B1 Ascend310B4 Ascend950PR_9599)
  if(NOT TARGET tikicpulib::${chip})
    add_library(tikicpulib::${chip} INTERFACE IMPORTED GLOBAL)
    set_target_properties(tikicpulib::${chip} PROPERTIES
      INTERFACE_COMPILE_OPTIONS "--npu-soc=${chip}"
      INTERFACE_COMPILE_DEFINITIONS "ASCENDC_CPU_DEBUG;__CCE_KT_TEST__"
      INTERFACE_LINK_LIBRARIES "${SPMD_ASCEND_HOME}/lib64/libspmd_ascend.so")
  endif()
endforeach()
