// What an extension uses to start a kernel and to make its outputs.
#pragma once

// Extensions count on getting all of these through the vendor's headers.
#include <ATen/ATen.h>
#include <limits.h>
#include <unistd.h>

#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "spmd_torch/formats.h"
#include "spmd_torch/guards.h"
#include "spmd_torch/memory.h"

using std::string;
using std::tuple;
using std::vector;

// The compiler refuses a call of that member.
#define SPMD_TORCH_BUILT_IN_OPERATOR(member)                                                        \
    template <typename... Arguments>                                                                \
    OpCommand& member(Arguments&&...)                                                               \
    {                                                                                               \
        static_assert(sizeof...(Arguments) < 0, "OpCommand::" #member                               \
                                                " is not emulated, as it is for CANN's "            \
                                                "own operators: use SetCustomHandler or RunOpApi"); \
        return *this;                                                                               \
    }

namespace at_npu::native {

using PROC_FUNC = std::function<int()>;

// The vendor's package gives a handler to another thread, through a queue. Here it runs at once.
class OpCommand {
public:
    OpCommand& Name(const std::string& name)
    {
        name_ = name;
        return *this;
    }

    OpCommand& SetCustomHandler(PROC_FUNC handler)
    {
        handler_ = std::move(handler);
        return *this;
    }

    void Run()
    {
        TORCH_CHECK_NOT_IMPLEMENTED(handler_, "CANN's operator ", name_,
                                    " is not emulated: OpCommand needs SetCustomHandler");
        RunOpApi(name_, handler_);
    }

    static void RunOpApi(const std::string& name, const PROC_FUNC& handler, bool waits = false)
    {
        spmd_torch::check(handler(), name.c_str());
        if (waits) c10_npu::getCurrentNPUStream().synchronize();
    }

    static void RunOpApiV2(const std::string& name, const PROC_FUNC& handler, bool waits = false)
    {
        RunOpApi(name, handler, waits);
    }

    SPMD_TORCH_BUILT_IN_OPERATOR(Input)
    SPMD_TORCH_BUILT_IN_OPERATOR(Output)
    SPMD_TORCH_BUILT_IN_OPERATOR(Attr)

private:
    std::string name_;
    PROC_FUNC handler_;
};

// Each function makes a tensor with no values, which takes from `like` what its other arguments leave out.
struct OpPreparation {
    static at::Tensor apply_tensor(const at::Tensor& like) { return at::empty(like.sizes(), like.options()); }
    static at::Tensor apply_tensor(const at::Tensor& like, c10::IntArrayRef sizes)
    {
        return at::empty(sizes, like.options());
    }
    static at::Tensor apply_tensor(const at::Tensor& like, const c10::TensorOptions& options)
    {
        return at::empty(like.sizes(), options);
    }
    static at::Tensor apply_tensor(c10::IntArrayRef sizes, const c10::TensorOptions& options,
                                   const at::Tensor& /*like*/)
    {
        return at::empty(sizes, options);
    }

    static at::Tensor apply_tensor_without_format(const at::Tensor& like) { return apply_tensor(like); }
    static at::Tensor apply_tensor_without_format(const at::Tensor& like, c10::IntArrayRef sizes)
    {
        return apply_tensor(like, sizes);
    }
    static at::Tensor apply_tensor_without_format(c10::IntArrayRef sizes, const c10::TensorOptions& options)
    {
        return at::empty(sizes, options);
    }
    static at::Tensor apply_tensor_with_sizes(c10::IntArrayRef sizes, const c10::TensorOptions& options)
    {
        return at::empty(sizes, options);
    }

    static at::Tensor apply_tensor_with_format(const at::Tensor& like, int64_t format, bool /*keep_format*/ = false)
    {
        return empty_with_format(like.sizes(), like.options(), format);
    }
    static at::Tensor apply_tensor_with_format(const at::Tensor& like, c10::IntArrayRef sizes, int64_t format,
                                               bool /*keep_format*/ = false)
    {
        return empty_with_format(sizes, like.options(), format);
    }
    static at::Tensor apply_tensor_with_format(c10::IntArrayRef sizes, const c10::TensorOptions& options,
                                               int64_t format, bool /*keep_format*/ = false)
    {
        return empty_with_format(sizes, options, format);
    }

    static at::Tensor unsafe_empty_workspace(uint64_t bytes)
    {
        return at::empty({static_cast<int64_t>(bytes)}, c10::TensorOptions(spmd_torch::npu).dtype(at::kByte));
    }
};

}  // namespace at_npu::native

#undef SPMD_TORCH_BUILT_IN_OPERATOR
