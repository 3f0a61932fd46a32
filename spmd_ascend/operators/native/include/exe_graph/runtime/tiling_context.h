// What a tiling function is given, and what it sets.
#pragma once
#include <string.h>

#include <optional>

#include "exe_graph/runtime/node_context.h"
#include "platform/platform_info.h"

namespace gert {

// The bytes for the kernel.
class TilingData {
public:
    TilingData(void* bytes, size_t capacity) : bytes(bytes), capacity(capacity) {}

    size_t GetCapacity() const { return capacity; }
    size_t GetDataSize() const { return size; }
    void SetDataSize(size_t given) { size = given; }
    void* GetData() { return bytes; }
    const void* GetData() const { return bytes; }

    // Adds that many bytes, and returns the first. If they do not fit, it adds none and returns a null pointer.
    void* Expand(size_t count)
    {
        if (size > capacity || count > capacity - size) return nullptr;
        size += count;
        return static_cast<char*>(bytes) + size - count;
    }

    template <typename T>
    ge::graphStatus Append(const T* values, size_t count)
    {
        void* place = count <= capacity ? Expand(count * sizeof(T)) : nullptr;
        if (!place) return ge::FAILED;
        memcpy(place, values, count * sizeof(T));
        return ge::GRAPH_SUCCESS;
    }

    template <typename T>
    ge::graphStatus Append(const T& value)
    {
        return Append(&value, 1);
    }

    template <typename T>
    TilingData& operator<<(const T& value)
    {
        Append(value);
        return *this;
    }

private:
    void* bytes;
    size_t capacity, size = 0;
};

// What TilingParse is given. It fills in the compile info, which each later tiling reads.
class TilingParseContext : public ExtendedKernelContext {
public:
    TilingParseContext(ComputeNodeInfo& node, fe::PlatFormInfos& platform, void* compile_info)
        : ExtendedKernelContext(node), platform(&platform), compile_info(compile_info)
    {
    }

    fe::PlatFormInfos* GetPlatformInfo() const { return platform; }

    // Only a kernel that is not written in Ascend C has anything here.
    const char* GetCompiledJson() const { return "{}"; }

    template <typename T>
    T* GetCompiledInfo()
    {
        return static_cast<T*>(compile_info);
    }

private:
    fe::PlatFormInfos* platform;
    void* compile_info;
};

class TilingContext : public ExtendedKernelContext {
public:
    static constexpr size_t SPMD_MAX_WORKSPACES = 16;

    struct Settings {
        std::optional<uint32_t> blocks, ub_bytes;
        uint64_t key = 0;
        uint32_t schedule_mode = 0;
        int32_t condition = 0;
        bool needs_atomic = false;
        size_t workspace_count = 0, workspaces[SPMD_MAX_WORKSPACES] = {};
    } spmd_settings;

    TilingContext(ComputeNodeInfo& node, fe::PlatFormInfos& platform, const void* compile_info, TilingData& data)
        : ExtendedKernelContext(node), platform(&platform), compile_info(compile_info), data(&data)
    {
    }

    const StorageShape* GetOutputShape(size_t index) const { return node->spmd_outputs.shape(index); }
    const StorageShape* GetInputShape(size_t index) const { return node->spmd_inputs.shape(index); }
    SPMD_INPUT_GETTERS(Shape)

    // A call's tensors are contiguous, so none is a view.
    const Stride* GetOutputStride(size_t index) const { return node->spmd_outputs.stride(index); }
    const Stride* GetInputStride(size_t index) const { return node->spmd_inputs.stride(index); }
    SPMD_INPUT_GETTERS(Stride)
    int64_t GetOutputOffset(size_t index) const { return GetOutputShape(index) ? 0 : -1; }
    int64_t GetInputOffset(size_t index) const { return GetInputShape(index) ? 0 : -1; }
    SPMD_INPUT_GETTERS(Offset)
    bool InputIsView(size_t) const { return false; }
    bool RequiredInputIsView(size_t) const { return false; }
    bool OptionalInputIsView(size_t) const { return false; }
    bool DynamicInputIsView(size_t, size_t) const { return false; }
    bool OutputIsView(size_t) const { return false; }

    fe::PlatFormInfos* GetPlatformInfo() const { return platform; }
    const void* GetCompileInfo() const { return compile_info; }

    template <typename T>
    const T* GetCompileInfo() const
    {
        return static_cast<const T*>(compile_info);
    }

    // No caller here asks for deterministic results.
    int32_t GetDeterministic() const { return 0; }
    int32_t GetDeterministicLevel() const { return 0; }

    TilingData* GetRawTilingData() { return data; }

    // The size is set even if it does not fit, so that the report can give it.
    template <typename T>
    T* GetTilingData()
    {
        data->SetDataSize(sizeof(T));
        return sizeof(T) <= data->GetCapacity() ? static_cast<T*>(data->GetData()) : nullptr;
    }

    size_t* GetWorkspaceSizes(size_t count)
    {
        if (count > SPMD_MAX_WORKSPACES) return nullptr;
        spmd_settings.workspace_count = count;
        return spmd_settings.workspaces;
    }
    size_t GetWorkspaceNum() const { return spmd_settings.workspace_count; }

    ge::graphStatus SetSimdNumBlocks(uint32_t blocks) { return set(spmd_settings.blocks, blocks); }
    ge::graphStatus SetBlockDim(uint32_t blocks) { return SetSimdNumBlocks(blocks); }
    ge::graphStatus SetNumBlocks(uint32_t blocks) { return SetSimdNumBlocks(blocks); }
    uint32_t GetSimdNumBlocks() const { return spmd_settings.blocks.value_or(0); }
    uint32_t GetBlockDim() const { return GetSimdNumBlocks(); }
    uint32_t GetNumBlocks() const { return GetSimdNumBlocks(); }

    ge::graphStatus SetDynUBufSize(uint32_t bytes) { return set(spmd_settings.ub_bytes, bytes); }
    ge::graphStatus SetLocalMemorySize(uint32_t bytes) { return SetDynUBufSize(bytes); }
    uint32_t GetDynUBufSize() const { return spmd_settings.ub_bytes.value_or(0); }
    uint32_t GetLocalMemorySize() const { return GetDynUBufSize(); }

    ge::graphStatus SetTilingKey(uint64_t key) { return set(spmd_settings.key, key); }
    uint64_t GetTilingKey() const { return spmd_settings.key; }
    ge::graphStatus SetScheduleMode(uint32_t mode) { return set(spmd_settings.schedule_mode, mode); }
    uint32_t GetScheduleMode() const { return spmd_settings.schedule_mode; }
    ge::graphStatus SetNeedAtomic(bool needs) { return set(spmd_settings.needs_atomic, needs); }
    bool NeedAtomic() const { return spmd_settings.needs_atomic; }
    ge::graphStatus SetTilingCond(int32_t condition) { return set(spmd_settings.condition, condition); }
    int32_t GetTilingCond() const { return spmd_settings.condition; }

private:
    template <typename Setting, typename Value>
    static ge::graphStatus set(Setting& setting, Value value)
    {
        setting = value;
        return ge::GRAPH_SUCCESS;
    }

    fe::PlatFormInfos* platform;
    const void* compile_info;
    TilingData* data;
};

}  // namespace gert
