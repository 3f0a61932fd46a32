/* The calls that control the vendor's profiler. They succeed and do nothing: see `spmd-ascend profile`. */
#pragma once
#include "acl/acl_types.h"

#define ACL_PROF_ACL_API 0x1ULL
#define ACL_PROF_TASK_TIME 0x2ULL
#define ACL_PROF_AICORE_METRICS 0x4ULL
#define ACL_PROF_AICPU 0x8ULL
#define ACL_PROF_L2CACHE 0x10ULL
#define ACL_PROF_HCCL_TRACE 0x20ULL
#define ACL_PROF_TRAINING_TRACE 0x40ULL
#define ACL_PROF_MSPROFTX 0x80ULL
#define ACL_PROF_RUNTIME_API 0x100ULL
#define ACL_PROF_TASK_TIME_L0 0x800ULL
#define ACL_PROF_TASK_MEMORY 0x1000ULL
#define ACL_PROF_OP_ATTR 0x4000ULL

typedef enum aclprofAicoreMetrics {
    ACL_AICORE_ARITHMETIC_UTILIZATION,
    ACL_AICORE_PIPE_UTILIZATION,
    ACL_AICORE_MEMORY_BANDWIDTH,
    ACL_AICORE_L0B_AND_WIDTH,
    ACL_AICORE_RESOURCE_CONFLICT_RATIO,
    ACL_AICORE_MEMORY_UB,
    ACL_AICORE_L2_CACHE,
    ACL_AICORE_PIPE_EXECUTE_UTILIZATION,
    ACL_AICORE_MEMORY_ACCESS,
    ACL_AICORE_NONE = 0xFF,
} aclprofAicoreMetrics;

typedef enum aclprofConfigType {
    ACL_PROF_STORAGE_LIMIT = 1,
    ACL_PROF_SYS_HARDWARE_MEM_FREQ = 3,
    ACL_PROF_LLC_MODE,
    ACL_PROF_SYS_IO_FREQ,
    ACL_PROF_SYS_INTERCONNECTION_FREQ,
    ACL_PROF_DVPP_FREQ,
    ACL_PROF_HOST_SYS,
    ACL_PROF_HOST_SYS_USAGE,
    ACL_PROF_HOST_SYS_USAGE_FREQ,
    ACL_PROF_LOW_POWER_FREQ,
    ACL_PROF_SYS_MEM_SERVICEFLOW,
    ACL_PROF_SYS_CPU_FREQ,
    ACL_PROF_OPTYPE,
    ACL_PROF_PATH = 16,
} aclprofConfigType;

typedef enum aclprofStepTag {
    ACL_STEP_START,
    ACL_STEP_END,
} aclprofStepTag;

typedef enum ProfMessageType {
    MESSAGE_TYPE_TENSOR_INFO,
} ProfMessageType;

/* Programs for toolkits that lack these three define them too, unless this macro is defined. */
#ifndef ACL_PROF_TENSOR_INFO_DEFINED
#define ACL_PROF_TENSOR_INFO_DEFINED
typedef struct aclprofTensor {
    uint32_t type, format, dataType, shapeDim;
    uint32_t shape[8];
} aclprofTensor;

typedef struct aclprofTensorInfo {
    uint64_t opNameId, opTypeId;
    uint32_t resv, tensorNum, kernelType, blockNums;
    void* stream;
    aclprofTensor* tensors;
} aclprofTensorInfo;

typedef struct aclprofEventAttributes {
    uint16_t version, size;
    uint32_t messageType;
    union Message {
        aclprofTensorInfo* tensorInfo;
    } message;
} aclprofEventAttributes;
#endif

typedef struct aclprofConfig aclprofConfig;
typedef struct aclprofAicoreEvents aclprofAicoreEvents;
typedef struct aclprofStepInfo aclprofStepInfo;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* Programs test what they create against null, and never look into it. */
static inline void* aclprofCreateStamp(void)
{
    static char stamp;
    return &stamp;
}
static inline aclprofStepInfo* aclprofCreateStepInfo(void) { return (aclprofStepInfo*)aclprofCreateStamp(); }
static inline aclprofConfig* aclprofCreateConfig(uint32_t* deviceIdList, uint32_t deviceNums,
                                                 aclprofAicoreMetrics aicoreMetrics,
                                                 const aclprofAicoreEvents* aicoreEvents, uint64_t dataTypeConfig)
{
    return (aclprofConfig*)aclprofCreateStamp();
}

static inline void aclprofDestroyStamp(void* stamp) {}
static inline void aclprofDestroyStepInfo(aclprofStepInfo* stepInfo) {}
static inline aclError aclprofDestroyConfig(const aclprofConfig* config) { return ACL_SUCCESS; }
static inline aclError aclprofInit(const char* path, size_t length) { return ACL_SUCCESS; }
static inline aclError aclprofFinalize(void) { return ACL_SUCCESS; }
static inline aclError aclprofSetConfig(aclprofConfigType type, const char* config, size_t length)
{
    return ACL_SUCCESS;
}
static inline aclError aclprofStart(const aclprofConfig* config) { return ACL_SUCCESS; }
static inline aclError aclprofStop(const aclprofConfig* config) { return ACL_SUCCESS; }
static inline aclError aclprofGetStepTimestamp(aclprofStepInfo* stepInfo, aclprofStepTag tag, aclrtStream stream)
{
    return ACL_SUCCESS;
}
static inline aclError aclprofSetStampTraceMessage(void* stamp, const char* msg, uint32_t msgLen)
{
    return ACL_SUCCESS;
}
static inline aclError aclprofMark(void* stamp) { return ACL_SUCCESS; }
static inline aclError aclprofMarkEx(const char* msg, size_t msgLen, aclrtStream stream) { return ACL_SUCCESS; }
static inline aclError aclprofPush(void* stamp) { return ACL_SUCCESS; }
static inline aclError aclprofPop(void) { return ACL_SUCCESS; }
static inline aclError aclprofRangePushEx(aclprofEventAttributes* attr) { return ACL_SUCCESS; }
static inline aclError aclprofRangePop(void) { return ACL_SUCCESS; }
static inline aclError aclprofRangeStop(uint32_t rangeId) { return ACL_SUCCESS; }

/* The hash is FNV-1a. */
static inline uint64_t aclprofStr2Id(const char* message)
{
    uint64_t id = 0xcbf29ce484222325ULL;
    while (message && *message) id = (id ^ (unsigned char)*message++) * 0x100000001b3ULL;
    return id;
}

static inline aclError aclprofRangeStart(void* stamp, uint32_t* rangeId)
{
    if (rangeId) *rangeId = 0;
    return ACL_SUCCESS;
}

#pragma GCC diagnostic pop
