/* The calls that dump operators' data. They succeed and do nothing, so no file is written. */
#pragma once
#include "acl/acl_types.h"

#define ACL_OP_DUMP_OP_AICORE_ARGS 0x1U

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

static inline aclError aclmdlInitDump(void) { return ACL_SUCCESS; }
static inline aclError aclmdlSetDump(const char* dumpCfgPath) { return ACL_SUCCESS; }
static inline aclError aclmdlFinalizeDump(void) { return ACL_SUCCESS; }
static inline aclError aclopStartDumpArgs(uint32_t dumpType, const char* path) { return ACL_SUCCESS; }
static inline aclError aclopStopDumpArgs(uint32_t dumpType) { return ACL_SUCCESS; }

#pragma GCC diagnostic pop
