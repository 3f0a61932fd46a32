// The calls of aclnn/acl_meta.h and aclnn/two_phases.h. spmd_ascend/operators/aclnn/ answers them.
#include <cstring>

#include "aclnn/two_phases.h"
#include "connection.h"

using namespace spmd::shim;

namespace {

// A null pointer with a length gives nothing, which the answering side refuses because it is told that length too.
Word tensor_fields(const int64_t* view, uint64_t rank, aclDataType type, const int64_t* strides, int64_t offset,
                   aclFormat format, const int64_t* storage, uint64_t storage_rank, void* data)
{
    return Word(std::vector<Word>{list(view, rank), rank, type, list(strides, rank), offset, format,
                                  list(storage, storage_rank), data});
}

template <typename Handle, typename T>
Handle* new_array(const char* name, const T* values, uint64_t count)
{
    return call_for_handle<Handle>(name, {bytes(values, count * sizeof(T)), count});
}

aclnnStatus call_for_dimensions(const char* name, const aclTensor* tensor, int64_t** result, uint64_t* count)
{
    if (result == nullptr || count == nullptr) return call(std::string(name) + ":null_aclnn_result").code;
    const Answer answer = call(name, {tensor});
    if (answer.code != ACL_SUCCESS) return answer.code;
    *count = answer.text.size() / sizeof(int64_t);
    *result = new int64_t[*count];
    std::memcpy(*result, answer.text.data(), answer.text.size());
    return ACLNN_SUCCESS;
}

// As call_for, with aclnn's code for a null pointer.
template <typename... T>
aclnnStatus call_for_results(const char* name, const std::vector<Word>& words, T*... results)
{
    if ((... || (results == nullptr))) return call(std::string(name) + ":null_aclnn_result").code;
    return call_for(name, words, results...);
}

}  // namespace

aclnnStatus aclnnInit(const char*) { return call(__func__).code; }
aclnnStatus aclnnFinalize() { return call(__func__).code; }

aclTensor* aclCreateTensor(const int64_t* view, uint64_t rank, aclDataType type, const int64_t* strides, int64_t offset,
                           aclFormat format, const int64_t* storage, uint64_t storage_rank, void* data)
{
    const Word fields = tensor_fields(view, rank, type, strides, offset, format, storage, storage_rank, data);
    return call_for_handle<aclTensor>(__func__, {fields});
}

aclnnStatus aclInitTensor(aclTensor* tensor, const int64_t* view, uint64_t rank, aclDataType type,
                          const int64_t* strides, int64_t offset, aclFormat format, const int64_t* storage,
                          uint64_t storage_rank, void* data)
{
    const Word fields = tensor_fields(view, rank, type, strides, offset, format, storage, storage_rank, data);
    return call(__func__, {tensor, fields}).code;
}

aclScalar* aclCreateScalar(const void* value, aclDataType type)
{
    const size_t size = call_for_value("aclCreateScalar:aclDataTypeSize", {type});
    return call_for_handle<aclScalar>(__func__, {bytes(value, size == SIZE_MAX ? 0 : size), type});
}

aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count)
{
    return new_array<aclIntArray>(__func__, values, count);
}

aclFloatArray* aclCreateFloatArray(const float* values, uint64_t count)
{
    return new_array<aclFloatArray>(__func__, values, count);
}

aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count)
{
    return new_array<aclBoolArray>(__func__, values, count);
}

aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count)
{
    return call_for_handle<aclTensorList>(__func__, {list(tensors, count), count});
}

aclScalarList* aclCreateScalarList(const aclScalar* const* scalars, uint64_t count)
{
    return call_for_handle<aclScalarList>(__func__, {list(scalars, count), count});
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) { return call(__func__, {tensor}).code; }
aclnnStatus aclDestroyScalar(const aclScalar* scalar) { return call(__func__, {scalar}).code; }
aclnnStatus aclDestroyIntArray(const aclIntArray* array) { return call(__func__, {array}).code; }
aclnnStatus aclDestroyFloatArray(const aclFloatArray* array) { return call(__func__, {array}).code; }
aclnnStatus aclDestroyBoolArray(const aclBoolArray* array) { return call(__func__, {array}).code; }
aclnnStatus aclDestroyTensorList(const aclTensorList* tensors) { return call(__func__, {tensors}).code; }
aclnnStatus aclDestroyScalarList(const aclScalarList* scalars) { return call(__func__, {scalars}).code; }

aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** result, uint64_t* count)
{
    return call_for_dimensions(__func__, tensor, result, count);
}

aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** result, uint64_t* count)
{
    return call_for_dimensions(__func__, tensor, result, count);
}

aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** result, uint64_t* count)
{
    return call_for_dimensions(__func__, tensor, result, count);
}

#define SPMD_GETTER(name, Handle, Result) \
    aclnnStatus name(const Handle* handle, Result* result) { return call_for_results(__func__, {handle}, result); }

SPMD_GETTER(aclGetViewOffset, aclTensor, int64_t)
SPMD_GETTER(aclGetFormat, aclTensor, aclFormat)
SPMD_GETTER(aclGetDataType, aclTensor, aclDataType)
SPMD_GETTER(aclGetRawTensorAddr, aclTensor, void*)
SPMD_GETTER(aclGetIntArraySize, aclIntArray, uint64_t)
SPMD_GETTER(aclGetFloatArraySize, aclFloatArray, uint64_t)
SPMD_GETTER(aclGetBoolArraySize, aclBoolArray, uint64_t)
SPMD_GETTER(aclGetTensorListSize, aclTensorList, uint64_t)
SPMD_GETTER(aclGetScalarListSize, aclScalarList, uint64_t)
#undef SPMD_GETTER

aclnnStatus aclSetRawTensorAddr(aclTensor* tensor, void* address) { return call(__func__, {tensor, address}).code; }
aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) { return call(__func__, {executor}).code; }
aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) { return call(__func__, {executor}).code; }

aclnnStatus aclSetInputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* address)
{
    return call(__func__, {executor, index, tensor, address}).code;
}

aclnnStatus aclSetOutputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* address)
{
    return call(__func__, {executor, index, tensor, address}).code;
}

aclnnStatus aclSetTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* address)
{
    return call(__func__, {executor, index, tensor, address}).code;
}

aclnnStatus aclSetDynamicInputTensorAddr(aclOpExecutor* executor, size_t parameter, size_t member,
                                         aclTensorList* tensors, void* address)
{
    return call(__func__, {executor, parameter, member, tensors, address}).code;
}

aclnnStatus aclSetDynamicOutputTensorAddr(aclOpExecutor* executor, size_t parameter, size_t member,
                                          aclTensorList* tensors, void* address)
{
    return call(__func__, {executor, parameter, member, tensors, address}).code;
}

aclnnStatus aclSetDynamicTensorAddr(aclOpExecutor* executor, size_t parameter, size_t member, aclTensorList* tensors,
                                    void* address)
{
    return call(__func__, {executor, parameter, member, tensors, address}).code;
}

aclnnStatus spmd_aclnn_prepare(const char* function, const char* origin, const char* operator_name,
                               const char* declaration, const spmd_aclnn_argument* arguments, size_t count,
                               uint64_t* workspace_size, aclOpExecutor** executor)
{
    if (workspace_size == nullptr || executor == nullptr) {
        return call(std::string(function) + ":null_aclnn_result").code;
    }
    std::vector<Word> values;
    for (size_t i = 0; i < count; ++i) values.push_back(bytes(arguments[i].start, arguments[i].size));
    const std::vector<Word> words{text(origin), text(operator_name), text(declaration), Word(std::move(values))};
    return call_for((std::string(function) + "=prepare_operator").c_str(), words, workspace_size, executor);
}

aclnnStatus spmd_aclnn_execute(const char* function, const char* operator_name, void* workspace,
                               uint64_t workspace_size, aclOpExecutor* executor, aclrtStream stream)
{
    const std::vector<Word> words{text(operator_name), workspace, workspace_size, executor, stream};
    return call(std::string(function) + "=execute_operator", words).code;
}
