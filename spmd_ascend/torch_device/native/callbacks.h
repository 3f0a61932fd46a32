// How the adapter calls Python, where every decision is made.
//
// What a callback raises travels through torch as a C++ exception, and reaches the user as the same Python object.
#pragma once

#include <c10/util/Exception.h>
#include <pybind11/pybind11.h>

#include <atomic>
#include <optional>

namespace spmd::npu {

namespace py = pybind11;

// The module callbacks.py. It is null once Python has begun to end.
inline std::atomic<PyObject*> callbacks = nullptr;

// Holds the GIL. It is an error to make one after Python has ended.
class InPython {
public:
    InPython() : module_(required_module()) {}

    template <typename... Arguments>
    py::object call(const char* name, Arguments... arguments) const
    {
        return module_.attr(name)(arguments...);
    }

private:
    static py::handle required_module()
    {
        PyObject* module = callbacks;
        TORCH_CHECK(module, "the npu device was used after Python had ended");
        return module;
    }

    py::handle module_;
    py::gil_scoped_acquire gil_;
};

template <typename Result = void, typename... Arguments>
Result call(const char* name, Arguments... arguments)
{
    return InPython().call(name, arguments...).template cast<Result>();
}

// Makes the main thread raise it as soon as that runs Python again.
inline void raise_later(const py::error_already_set& error)
{
    const auto raise = [](void* kept) {
        std::unique_ptr<py::error_already_set>(static_cast<py::error_already_set*>(kept))->restore();
        return -1;
    };
    Py_AddPendingCall(raise, new py::error_already_set(error));
}

// For work that has no way to fail, as in a destructor. Only a signal's handler raises there, as for Ctrl-C. The work
// is then done again, and the exception is raised afterwards. After Python has ended, nothing is done.
template <typename Work>
void without_throwing(Work work) noexcept
{
    if (!callbacks) {
        return;
    }
    const py::gil_scoped_acquire gil;
    if (!callbacks) {  // it may have ended while this thread waited
        return;
    }
    const py::error_scope exception_in_flight;
    try {
        work();
    } catch (const py::error_already_set& interruption) {
        try {
            work();
            raise_later(interruption);
        } catch (py::error_already_set& error) {
            error.discard_as_unraisable("the npu device");
        }
    }
}

// The deleter of a Python object that torch holds as a void*: a tensor's memory, or an event.
inline void release(void* object) noexcept
{
    without_throwing([object] {
        const py::handle handle(static_cast<PyObject*>(object));
        handle.attr("release")();
        handle.dec_ref();
    });
}

}  // namespace spmd::npu
