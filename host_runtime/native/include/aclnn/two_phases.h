/* What the functions that are generated from an operator's definition call. Programs have no use for it. */
#pragma once
#include <string.h>

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The bytes of a number, of a handle, or of a text with its end. A null text has none. */
typedef struct {
    const void* start;
    size_t size;
} spmd_aclnn_argument;

#define SPMD_ACLNN_VALUE(value) {&(value), sizeof(value)}
#define SPMD_ACLNN_TEXT(text) {(text), (text) ? strlen(text) + 1 : 0}

/* `origin` says where the operator's files are, and `declaration` is the function's, as it was generated. */
aclnnStatus spmd_aclnn_prepare(const char* function, const char* origin, const char* operator_name,
                               const char* declaration, const spmd_aclnn_argument* arguments, size_t count,
                               uint64_t* workspace_size, aclOpExecutor** executor);

aclnnStatus spmd_aclnn_execute(const char* function, const char* operator_name, void* workspace,
                               uint64_t workspace_size, aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif
