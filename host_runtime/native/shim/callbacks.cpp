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

void* run_host_functions(void* handle)
{
    mark_runtime_thread();
    while (run(call(":next_host_function", {handle}))) {
    }
    end_pinned_touches();
    return nullptr;
}

// `needed` has the handle that a new thread of the runtime's must serve, or 0.
aclError start_thread_if(const Answer& needed)
{
    if (needed.code != ACL_SUCCESS || needed.values[0] == 0) return needed.code;
    pthread_t thread;
    if (pthread_create(&thread, nullptr, run_host_functions, reinterpret_cast<void*>(needed.values[0])) != 0)
        give_up("cannot start a thread");
    pthread_detach(thread);
    return ACL_SUCCESS;
}

aclError process_one(const char* name, int32_t timeout)
{
    const Answer next = call(name, {uint64_t(pthread_self()), timeout});
    run(next);
    return next.code;
}

aclError add_exception_callback(const std::string& name, aclrtExceptionInfoCallback callback)
{
    const aclError code = start_thread_if(call(name + ":exception_thread_needed"));
    return code != ACL_SUCCESS ? code : call(name, {callback}).code;
}

}  // namespace

aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc fn, void* args)
{
    const aclError code = start_thread_if(call("aclrtLaunchHostFunc:host_function_thread_needed", {stream}));
    return code != ACL_SUCCESS ? code : call(__func__, {stream, fn, args}).code;
}

aclError aclrtProcessReport(int32_t timeout) { return process_one(__func__, timeout); }
aclError aclrtProcessHostFunc(int32_t timeout) { return process_one(__func__, timeout); }

aclError aclrtSetExceptionInfoCallback(aclrtExceptionInfoCallback callback)
{
    return add_exception_callback(__func__, callback);
}

aclError aclrtExceptionInfoCallbackRegister(aclrtExceptionInfoCallback callback)
{
    return add_exception_callback(__func__, callback);
}
