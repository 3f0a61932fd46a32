// Lets a companion (spmd_ascend/cli/companion.py) learn and replace the exit status of a Python process.
// Python code cannot: the status reaches only the C library's exit handlers, which run once Python has ended.
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

namespace {

constexpr int EMULATOR_FAILED = 2;

int channel;
pid_t owner;
bool is_ending;
int verdict;
sem_t has_verdict;

// At a time limit, the verdict comes unasked.
void* await_verdict(void*)
{
    if (recv(channel, &verdict, sizeof verdict, MSG_WAITALL) != sizeof verdict) {
        dprintf(STDERR_FILENO, "spmd-ascend: the process that keeps this run's report has ended\n");
        verdict = EMULATOR_FAILED;
    }
    if (!__atomic_load_n(&is_ending, __ATOMIC_SEQ_CST)) _exit(verdict);
    sem_post(&has_verdict);
    return nullptr;
}

int final_status(int status)
{
    if (getpid() != owner) return status;
    __atomic_store_n(&is_ending, true, __ATOMIC_SEQ_CST);
    send(channel, &status, sizeof status, MSG_NOSIGNAL);
    while (sem_wait(&has_verdict) != 0) {
    }
    return verdict;
}

void at_exit(int status, void*)
{
    fflush(nullptr);
    if (const int last = final_status(status & 0xff); last != (status & 0xff)) _exit(last);
}

}  // namespace

extern "C" void spmd_exit(int status) { _exit(final_status(status & 0xff)); }

extern "C" int spmd_follow_companion(int descriptor)
{
    channel = descriptor;
    owner = getpid();
    sem_init(&has_verdict, 0, 0);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);  // signals are for Python's threads
    pthread_t thread;
    const int error = pthread_create(&thread, nullptr, await_verdict, nullptr);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (error == 0) on_exit(at_exit, nullptr);
    return error;
}
