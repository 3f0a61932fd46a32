// The calls of acl/acl_op.h. spmd_ascend/operators/aclnn/ answers them.
#include <algorithm>

#include "connection.h"

using namespace spmd::shim;

namespace {

template <typename T>
aclError set_attribute(const char* function, aclopAttr* attributes, const char* name, const T* values, int count)
{
    return call(function, {attributes, text(name), bytes(values, std::max(count, 0) * sizeof(T))}).code;
}

Word operands(int count, const aclTensorDesc* const* descriptions, const aclDataBuffer* const* buffers)
{
    const size_t length = std::max(count, 0);
    return Word(std::vector<Word>{count, list(descriptions, length), list(buffers, length)});
}

aclError run_by_name(const char* function, const char* name, const Word& inputs, const Word& outputs,
                     const aclopAttr* attributes, aclrtStream stream)
{
    return call(std::string(function) + "=run_named_operator", {text(name), inputs, outputs, attributes, stream}).code;
}

}  // namespace

aclTensorDesc* aclCreateTensorDesc(aclDataType type, int rank, const int64_t* dimensions, aclFormat format)
{
    return call_for_handle<aclTensorDesc>(__func__, {type, list(dimensions, std::max(rank, 0)), rank, format});
}

void aclDestroyTensorDesc(const aclTensorDesc* desc) { call(__func__, {desc}); }
aclDataType aclGetTensorDescType(const aclTensorDesc* desc) { return aclDataType(call_for_value(__func__, {desc})); }
aclFormat aclGetTensorDescFormat(const aclTensorDesc* desc) { return aclFormat(call_for_value(__func__, {desc})); }
size_t aclGetTensorDescSize(const aclTensorDesc* desc) { return call(__func__, {desc}).values[0]; }
size_t aclGetTensorDescElementCount(const aclTensorDesc* desc) { return call(__func__, {desc}).values[0]; }
size_t aclGetTensorDescNumDims(const aclTensorDesc* desc) { return call(__func__, {desc}).values[0]; }
int64_t aclGetTensorDescDim(const aclTensorDesc* desc, size_t index) { return call_for_value(__func__, {desc, index}); }

aclError aclGetTensorDescDimV2(const aclTensorDesc* desc, size_t index, int64_t* size)
{
    return call_for(__func__, {desc, index}, size);
}

aclDataBuffer* aclCreateDataBuffer(void* data, size_t size)
{
    return call_for_handle<aclDataBuffer>(__func__, {data, size});
}

aclError aclUpdateDataBuffer(aclDataBuffer* buffer, void* data, size_t size)
{
    return call(__func__, {buffer, data, size}).code;
}

aclError aclDestroyDataBuffer(const aclDataBuffer* buffer) { return call(__func__, {buffer}).code; }
void* aclGetDataBufferAddr(const aclDataBuffer* buffer) { return call_for_handle<void>(__func__, {buffer}); }
size_t aclGetDataBufferSizeV2(const aclDataBuffer* buffer) { return call(__func__, {buffer}).values[0]; }

aclopAttr* aclopCreateAttr() { return call_for_handle<aclopAttr>(__func__, {}); }
void aclopDestroyAttr(const aclopAttr* attributes) { call(__func__, {attributes}); }

aclError aclopSetAttrBool(aclopAttr* attributes, const char* name, uint8_t value)
{
    return set_attribute(__func__, attributes, name, &value, 1);
}

aclError aclopSetAttrInt(aclopAttr* attributes, const char* name, int64_t value)
{
    return set_attribute(__func__, attributes, name, &value, 1);
}

aclError aclopSetAttrFloat(aclopAttr* attributes, const char* name, float value)
{
    return set_attribute(__func__, attributes, name, &value, 1);
}

aclError aclopSetAttrString(aclopAttr* attributes, const char* name, const char* value)
{
    return call(__func__, {attributes, text(name), text(value)}).code;
}

aclError aclopSetAttrListBool(aclopAttr* attributes, const char* name, int count, const uint8_t* values)
{
    return set_attribute(__func__, attributes, name, values, count);
}

aclError aclopSetAttrListInt(aclopAttr* attributes, const char* name, int count, const int64_t* values)
{
    return set_attribute(__func__, attributes, name, values, count);
}

aclError aclopSetAttrListFloat(aclopAttr* attributes, const char* name, int count, const float* values)
{
    return set_attribute(__func__, attributes, name, values, count);
}

aclError aclopSetModelDir(const char* folder) { return call(__func__, {text(folder)}).code; }

aclError aclopExecuteV2(const char* name, int input_count, aclTensorDesc* input_descriptions[], aclDataBuffer* inputs[],
                        int output_count, aclTensorDesc* output_descriptions[], aclDataBuffer* outputs[],
                        aclopAttr* attributes, aclrtStream stream)
{
    return run_by_name(__func__, name, operands(input_count, input_descriptions, inputs),
                       operands(output_count, output_descriptions, outputs), attributes, stream);
}

aclError aclopCompileAndExecute(const char* name, int input_count, const aclTensorDesc* const input_descriptions[],
                                const aclDataBuffer* const inputs[], int output_count,
                                const aclTensorDesc* const output_descriptions[], aclDataBuffer* const outputs[],
                                const aclopAttr* attributes, aclopEngineType, aclopCompileType, const char*,
                                aclrtStream stream)
{
    return run_by_name(__func__, name, operands(input_count, input_descriptions, inputs),
                       operands(output_count, output_descriptions, outputs), attributes, stream);
}
