// The older names for the chip, which most operators still test. The manual has only __NPU_ARCH__. Without these, a
// kernel's body under #ifdef would vanish with no error.
#pragma once

// The vendor's compiler defines this for both sides. Its CPU mode is built by another compiler.
#if !defined(__CCE__) && !defined(ASCENDC_CPU_DEBUG) && !defined(__CCE_KT_TEST__)
#define __CCE__ 1
#endif

// Like __NPU_ARCH__, they are not there when a file is read for the host.
#if defined(__NPU_ARCH__) && !defined(__CCE_AICORE__)
#if __NPU_ARCH__ == 3510
#define __CCE_AICORE__ 310
#define __DAV_C310__ 1
#define __DAV_C310_VEC__ 1
#define __DAV_VEC__ 1
#elif __NPU_ARCH__ == 3002
#define __CCE_AICORE__ 300
#define __DAV_M300__ 1
#else
#define __CCE_AICORE__ 220
#define __DAV_C220_VEC__ 1
#define __DAV_VEC__ 1
#endif
#endif
