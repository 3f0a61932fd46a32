add_all_modules_sources(OPTYPE shift COMPUTE_UNIT ascend950 TILING_DIR arch35 DEPENDENCIES rows)
add_kernel_sources(COMPUTE_UNITS ascend950 AUTO_SYNC false OPTIONS "-DSHIFT_SIGN=1" "--cce-no-dcache-flush")
