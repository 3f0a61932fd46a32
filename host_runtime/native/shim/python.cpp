// Takes the calls of a library to the Python that has loaded it, where spmd_ascend/libraries/ answers them.
//
// Each call runs on the thread that made it, with the interpreter's lock. Only Python's stable interface is used.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "connection.h"
#include "spmd/abi/msgpack.h"

#define SPMD_TEXT(words) #words
#define SPMD_TEXT_OF(macro) SPMD_TEXT(macro)

// These are weak, and so are null in any other program.
extern "C" {
struct PythonObject;
[[gnu::weak]] int Py_IsInitialized();
[[gnu::weak]] int Py_AddPendingCall(int (*function)(void*), void* argument);
[[gnu::weak]] void Py_DecRef(PythonObject*);
[[gnu::weak]] int PyGILState_Ensure();
[[gnu::weak]] void PyGILState_Release(int state);
[[gnu::weak]] void* PyGILState_GetThisThreadState();
[[gnu::weak]] void* PyEval_SaveThread();
[[gnu::weak]] void PyErr_Clear();
[[gnu::weak]] int PyErr_ExceptionMatches(PythonObject* type);
[[gnu::weak]] void PyErr_Fetch(PythonObject** type, PythonObject** value, PythonObject** traceback);
[[gnu::weak]] void PyErr_Restore(PythonObject* type, PythonObject* value, PythonObject* traceback);
[[gnu::weak]] PythonObject* PyImport_ImportModule(const char* name);
[[gnu::weak]] PythonObject* PyObject_CallMethod(PythonObject*, const char* name, const char* format, ...);
[[gnu::weak]] PythonObject* PyBytes_FromStringAndSize(const char* start, ssize_t size);
[[gnu::weak]] int PyBytes_AsStringAndSize(PythonObject*, char** start, ssize_t* size);
[[gnu::weak]] extern PythonObject* PyExc_ModuleNotFoundError;
}

namespace spmd::shim {
namespace {

constexpr int PATIENCE_S = 20;

struct LoadedSource {
    std::string library, line;
};

std::mutex sources_mutex;

std::deque<LoadedSource>& loaded_sources()
{
    static auto& all = *new std::deque<LoadedSource>;
    return all;
}

std::string file_holding(const void* address)
{
    Dl_info library;
    if (dladdr(address, &library) == 0) return "";
    const std::unique_ptr<char, void (*)(void*)> path(realpath(library.dli_fname, nullptr), std::free);
    return path ? path.get() : library.dli_fname;
}

std::atomic<int> own_threads_waiting;
std::atomic<uint64_t> locks_taken;

// A function that holds Python's lock while it waits for a thread that calls the runtime never ends. This says why.
void explain_if_stuck()
{
    uint64_t seen = locks_taken;
    for (int seconds = 0; seconds < PATIENCE_S; sleep(1)) {
        const bool has_moved = std::exchange(seen, locks_taken) != seen;
        seconds = has_moved || own_threads_waiting == 0 ? 0 : seconds + 1;
    }
    std::fputs(
        "spmd-ascend: a library's thread cannot call the runtime, because another thread keeps Python's lock: "
        "release it while you wait in C++, as with py::gil_scoped_release\n",
        stderr);
}

struct Exception {
    PythonObject *type, *value, *traceback;

    Exception() { PyErr_Fetch(&type, &value, &traceback); }
    void raise() const { PyErr_Restore(type, value, traceback); }
};

// A destructor may call the runtime while an exception is on its way, so that is put aside meanwhile.
class InPython {
public:
    InPython() : state(take_lock()) {}

    ~InPython()
    {
        on_its_way.raise();
        PyGILState_Release(state);
    }

private:
    // Python would forget a thread of the library's own after each call, and with it that thread's device.
    static int take_lock()
    {
        static thread_local bool is_librarys_own;
        const bool is_new = PyGILState_GetThisThreadState() == nullptr;
        if (is_new) {
            static std::once_flag started;
            std::call_once(started, [] { std::thread(explain_if_stuck).detach(); });
            is_librarys_own = true;
        }
        own_threads_waiting += is_librarys_own;
        int state = PyGILState_Ensure();
        if (is_new) {
            PyEval_SaveThread();
            state = PyGILState_Ensure();
        }
        own_threads_waiting -= is_librarys_own;
        ++locks_taken;
        return state;
    }

    const int state;
    const Exception on_its_way;
};

// No exception can pass through the library, so the main thread gets it once that has returned. Ctrl-C is one.
void raise_later()
{
    Py_AddPendingCall(
        [](void* exception) {
            std::unique_ptr<Exception>(static_cast<Exception*>(exception))->raise();
            return -1;
        },
        new Exception);
}

std::atomic<PythonObject*> answerer;
thread_local int last_memory_file = -1;

// Destructors make these, often when the runtime has gone, and they have no result.
bool only_tidies(const std::string& name)
{
    const char* const starts[] = {"aclrtFree",   "aclrtDestroy", "aclrtSynchronize", "aclrtResetDevice",
                                  "aclFinalize", "aclDestroy",   "aclmdlRIDestroy",  "aclrtBinaryUnLoad"};
    return std::any_of(std::begin(starts), std::end(starts), [&](auto start) { return name.rfind(start, 0) == 0; });
}

std::string bare_answer(aclError code)
{
    Packer answer;
    answer.array(5).integer(code).array(0).bytes("").bytes("").integer(0);
    return answer.packed;
}

// It needs Python's lock, and raises if it returns false.
bool find_answerer()
{
    if (answerer != nullptr) return true;
    PythonObject* const module = PyImport_ImportModule("spmd_ascend.libraries.shims");
    if (module == nullptr) return false;
    const std::string own_file = file_holding(reinterpret_cast<void*>(&find_answerer));
    answerer = PyObject_CallMethod(module, "connect", "ys", own_file.c_str(), SPMD_TEXT_OF(SPMD_SHIM_IDENTITY));
    Py_DecRef(module);
    return answerer != nullptr;
}

bool python_has_emulator()
{
    const InPython in_python;
    PythonObject* const package = PyImport_ImportModule("spmd_ascend");
    const bool is_missing = package == nullptr && PyErr_ExceptionMatches(PyExc_ModuleNotFoundError);
    if (package == nullptr && !is_missing) raise_later();
    PyErr_Clear();
    Py_DecRef(package);
    return !is_missing;
}

}  // namespace

bool is_loaded_by_python() { return Py_IsInitialized != nullptr && Py_IsInitialized(); }

// A Python that lacks the emulator is a program like any other, which a command must run.
bool connect_to_python()
{
    if (answerer != nullptr || !Py_IsInitialized() || python_has_emulator()) return true;
    static std::once_flag joined;
    std::call_once(joined, [] {
        if (!join_command())
            give_up("a library needs spmd-ascend, which is not installed for the Python that loaded it");
        is_in_python = false;
    });
    return false;
}

std::string ask_python(const std::string& name, std::string_view request)
{
    if (!Py_IsInitialized()) return bare_answer(only_tidies(name) ? ACL_SUCCESS : ACL_ERROR_RT_CONTEXT_NULL);
    const InPython in_python;
    PythonObject* answer = nullptr;
    if (find_answerer()) {
        PythonObject* const packed = PyBytes_FromStringAndSize(request.data(), request.size());
        answer = PyObject_CallMethod(answerer, "answer", "Nin", packed, only_tidies(name), &last_memory_file);
    }
    if (answer == nullptr) {
        raise_later();
        return bare_answer(ACL_ERROR_RT_INTERNAL_ERROR);
    }
    char* start;
    ssize_t size;
    PyBytes_AsStringAndSize(answer, &start, &size);
    const std::string copy(start, size);
    Py_DecRef(answer);
    return copy;
}

int memory_file_of_last_call() { return is_in_python ? last_memory_file : memory_file; }

}  // namespace spmd::shim

using namespace spmd::shim;

// Each object from `cc` calls this as it is loaded, with the line that holds its source (compiler/objects.py).
extern "C" void spmd_source_loaded(const char* line)
{
    if (!is_in_python) return;
    LoadedSource source{file_holding(line), {line, std::strchr(line, '\n')}};
    const std::lock_guard lock(sources_mutex);
    loaded_sources().push_back(std::move(source));
}

// For Python. Returns the line of that number and gives its library, or returns null if there are not that many.
extern "C" const char* spmd_loaded_source(size_t number, const char** library)
{
    const std::lock_guard lock(sources_mutex);
    if (number >= loaded_sources().size()) return nullptr;
    *library = loaded_sources()[number].library.c_str();
    return loaded_sources()[number].line.c_str();
}
