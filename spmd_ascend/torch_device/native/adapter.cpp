// The Python module that makes torch's PrivateUse1 device the npu. It implements torch's C++ interfaces by calling
// callbacks.py, and adapter.py builds it against the user's torch.
#include "hooks.h"
#include "kernels.h"

namespace spmd::npu {
namespace {

void install(py::object module)
{
    callbacks = module.release().ptr();
    c10::impl::registerDeviceGuard(kNpu, &guard);
    c10::SetAllocator(kNpu, &gm_allocator);
    c10::SetStorageImplCreate(kNpu, make_storage);
    at::setHostAllocator(kNpu, &pinned_allocator);
    at::RegisterPrivateUse1HooksInterface(new Hooks);
    register_kernels();
}

// `tensor` is a Tensor's _cdata.
py::object block_of_tensor(uintptr_t tensor)
{
    const c10::Storage& storage = reinterpret_cast<c10::TensorImpl*>(tensor)->unsafe_storage();
    void* block = storage ? block_of(storage.data_ptr()) : nullptr;
    return block ? py::reinterpret_borrow<py::object>(as_object(block)) : py::none();
}

// `id` is the event_id of a torch.Event that has been recorded.
py::object event_of_id(uintptr_t id) { return py::reinterpret_borrow<py::object>(reinterpret_cast<PyObject*>(id)); }

}  // namespace

PYBIND11_MODULE(npu_adapter, module)
{
    module.def("install", install);
    module.def("detach", [] { callbacks = nullptr; });
    module.def("block_of", block_of_tensor);
    module.def("event_of", event_of_id);
    module.def("current_device", [] { return int{current_device}; });
    module.def("current_stream", [](int device) { return current_streams.at(device); });
}

}  // namespace spmd::npu
