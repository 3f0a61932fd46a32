// Runs the program's host functions and callbacks when their streams get to them (host_runtime/aclrt/callbacks.py).
#include <pthread.h>

#include "connection.h"

using namespace spmd::shim;

namespace {

// Returns whether the answer had a function to run.
bool run(const Answer& next)
{
    if (next.values[0] == 0) return false;
    run_callback(reinterpret_cast<aclrtCallback>(next.values[0]), reinterpret_cast<void*>(next.values[1]));
    return true;
}

void* run_host_functions(void* stream)
{
    while (run(call("next_host_function", {stream}))) {
    }
    return nullptr;
}

}  // namespace

aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc fn, void* args)
{
    const Answer needed = call("aclrtLaunchHostFunc:host_function_thread_needed", {stream});
    if (needed.code != ACL_SUCCESS) return needed.code;
    if (void* stream_to_serve = reinterpret_cast<void*>(needed.values[0])) {
        pthread_t thread;
        if (pthread_create(&thread, nullptr, run_host_functions, stream_to_serve) != 0)
            give_up("cannot start a thread");
        pthread_detach(thread);
    }
    return call(__func__, {stream, fn, args}).code;
}

aclError aclrtProcessReport(int32_t timeout)
{
    const Answer next = call(__func__, {uint64_t(pthread_self()), timeout});
    run(next);
    return next.code;
}
