// Follows how the threads of a checked program order each other (spmd_ascend/compiler/instrument/thread_edges.py).
//
// Method. Each thread has a vector clock over the program's threads, whose times are the host runtime's. Each address
// that is synchronised on has one too. A release joins the thread's clock into the address's, and an acquire joins that
// into the thread's. Each call takes along the entries that have grown, and the host runtime works out what that says
// of the streams (host_runtime/checks/host_order.py). Input and output are passed on to it, as processes share those.
//
// Source. These are ThreadSanitizer's clocks and edges, with the C++ standard's rule for fences.
//
// What it can miss. An address keeps its clock when its memory is used again, and a failed try at a lock acquires too.
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "connection.h"

namespace spmd::shim {
namespace {

// It is never changed, so that many addresses can share it. Null has no entries.
using Clock = std::shared_ptr<const std::vector<uint64_t>>;

size_t length_of(const Clock& clock) { return clock ? clock->size() : 0; }
uint64_t time_in(const Clock& clock, size_t thread) { return thread < length_of(clock) ? (*clock)[thread] : 0; }

bool covers(const Clock& clock, const Clock& other)
{
    for (size_t thread = 0; clock != other && thread < length_of(other); ++thread) {
        if (time_in(clock, thread) < (*other)[thread]) return false;
    }
    return true;
}

Clock later_of(const Clock& one, const Clock& other)
{
    if (covers(one, other)) return one;
    if (covers(other, one)) return other;
    std::vector<uint64_t> both(std::max(length_of(one), length_of(other)));
    for (size_t i = 0; i < both.size(); ++i) both[i] = std::max(time_in(one, i), time_in(other, i));
    return std::make_shared<const std::vector<uint64_t>>(std::move(both));
}

struct SyncPoint {
    Clock released;
    Clock released_by_readers;  // these two are for a lock that readers share
    bool has_writer;
};

struct SyncPoints {
    std::mutex mutex;
    std::unordered_map<uintptr_t, SyncPoint> by_address;
};

SyncPoints* sync_points;  // null unless the run is checked, and never freed, as threads may outlive main()
std::atomic<uint32_t> threads_started, live_threads{1};
std::atomic<bool> has_had_threads, shares_memory, has_unseen_code;
pthread_key_t thread_end;

struct ThreadClocks {
    uint32_t number = threads_started++;
    bool is_runtimes = false;
    uint64_t time = 0;  // of its last call; `clock` has it only after publish()
    Clock clock;
    Clock sent, told;        // what the host runtime has had with a call, and what the outside has had
    Clock fenced, unfenced;  // the clock at its last fence, and what its relaxed loads have seen since
    uint64_t heard = 0;      // the count of the outside's changes when it last heard
};

thread_local ThreadClocks* own_clocks;

ThreadClocks& own_thread() { return *(own_clocks ? own_clocks : own_clocks = new ThreadClocks); }

// The clock that covers all that this thread has done.
const Clock& publish()
{
    if (has_connected()) send_pinned_touches();
    ThreadClocks& thread = own_thread();
    if (thread.time > time_in(thread.clock, thread.number)) {
        std::vector<uint64_t> times = thread.clock ? *thread.clock : std::vector<uint64_t>();
        times.resize(std::max<size_t>(times.size(), thread.number + 1));
        times[thread.number] = thread.time;
        thread.clock = std::make_shared<const std::vector<uint64_t>>(std::move(times));
    }
    return thread.clock;
}

// The accesses so far are sent first, as they were made without this knowledge.
void learn(const Clock& clock)
{
    if (covers(own_thread().clock, clock)) return;
    if (has_connected()) send_pinned_touches();
    own_thread().clock = later_of(own_thread().clock, clock);
}

void hear_outside()
{
    const uint64_t changes = check_signals().outside_changes;
    if (!has_connected() || !follows_threads || std::exchange(own_thread().heard, changes) == changes) return;
    send_pinned_touches();
    exchange(":hear_outside");
}

template <typename Change>
auto at_address(const void* address, Change change)
{
    const std::lock_guard lock(sync_points->mutex);
    return change(sync_points->by_address[uintptr_t(address)]);
}

Clock released_at(const void* address)
{
    const std::lock_guard lock(sync_points->mutex);
    const auto found = sync_points->by_address.find(uintptr_t(address));
    return found == sync_points->by_address.end() ? nullptr : found->second.released;
}

void release_at(const void* address, const Clock& clock)
{
    if (clock) at_address(address, [&](SyncPoint& point) { point.released = later_of(point.released, clock); });
}

void synchronise(ThreadEvent event, const void* address)
{
    ThreadClocks& thread = own_thread();
    switch (event) {
        case ThreadEvent::Acquire: return learn(released_at(address));
        case ThreadEvent::Release: return release_at(address, publish());
        case ThreadEvent::RelaxedLoad: thread.unfenced = later_of(thread.unfenced, released_at(address)); return;
        case ThreadEvent::RelaxedStore: return release_at(address, thread.fenced);
        case ThreadEvent::Fence:
            learn(std::exchange(thread.unfenced, nullptr));
            thread.fenced = publish();
            return;
        case ThreadEvent::AcquireLock: return learn(released_at(*static_cast<void* const*>(address)));
        case ThreadEvent::ReleaseLock: return release_at(*static_cast<void* const*>(address), publish());
        case ThreadEvent::LockForWriting:
            return learn(at_address(address, [](SyncPoint& lock) {
                lock.has_writer = true;
                return later_of(lock.released, lock.released_by_readers);
            }));
        case ThreadEvent::UnlockReadOrWrite:
            return at_address(address, [clock = publish()](SyncPoint& lock) {
                Clock& released = std::exchange(lock.has_writer, false) ? lock.released : lock.released_by_readers;
                released = later_of(released, clock);
            });
        default: return;
    }
}

// A thread that is about to be started. Its end is released at its pthread_t.
class NewThread {
public:
    NewThread()
    {
        const InsideShim inside;
        const Clock known = publish();
        clocks = new ThreadClocks;
        clocks->clock = known;
        has_had_threads = true;
        ++live_threads;
        check_signals().reports_pinned = true;
    }

    ~NewThread()
    {
        if (clocks != nullptr) --live_threads;  // it could not be started
        delete clocks;
    }

    void begin()
    {
        own_clocks = std::exchange(clocks, nullptr);
        pthread_setspecific(thread_end, own_clocks);
    }

private:
    ThreadClocks* clocks;
};

void end_thread(void*)
{
    const InsideShim inside;
    const Clock known = publish();
    at_address(reinterpret_cast<void*>(pthread_self()), [&](SyncPoint& end) { end.released = known; });
    end_pinned_touches();
    delete std::exchange(own_clocks, nullptr);
    --live_threads;
}

// Returns `result`, which is that of a join.
int joined(pthread_t thread, int result)
{
    if (sync_points == nullptr || result != 0) return result;
    const InsideShim inside;
    learn(released_at(reinterpret_cast<void*>(thread)));
    return result;
}

struct PosixThread {
    NewThread thread;
    void* (*function)(void*);
    void* argument;

    static void* run(void* start)
    {
        std::unique_ptr<PosixThread> own(static_cast<PosixThread*>(start));
        own->thread.begin();
        return own->function(own->argument);
    }
};

#ifdef __GLIBCXX__
struct StdThread : std::thread::_State {
    NewThread thread;
    std::thread::_State_ptr inner;

    void _M_run() override
    {
        thread.begin();
        inner->_M_run();
    }
};

void wrap_std_thread(void* state)
{
    auto& given = *static_cast<std::thread::_State_ptr*>(state);
    auto wrapped = std::make_unique<StdThread>();
    wrapped->inner = std::move(given);
    given = std::move(wrapped);
}
#else
void wrap_std_thread(void*) {}
#endif

struct OnceCall {
    pthread_once_t* flag;
    void (*function)();
};

thread_local OnceCall running_once;

}  // namespace

void prepare_threads()
{
    own_thread();  // so that the first thread has the number 0
    if (!check_signals().is_checked) return;
    pthread_key_create(&thread_end, end_thread);
    sync_points = new SyncPoints;
}

// In a forked child, where another thread may have held the lock.
void forget_other_threads()
{
    live_threads = 1;
    if (sync_points != nullptr) sync_points = new SyncPoints;
}

void mark_runtime_thread()
{
    own_thread().is_runtimes = true;
    has_had_threads = true;
}

// Its number, whether it is the only thread, whether some code goes unseen, and each entry that has grown.
std::vector<int64_t> take_thread_state()
{
    ThreadClocks& thread = own_thread();
    std::vector<int64_t> state{thread.number, live_threads == 1 && !thread.is_runtimes, has_unseen_code};
    for (size_t other = 0; thread.clock != thread.sent && other < length_of(thread.clock); ++other) {
        const uint64_t time = time_in(thread.clock, other);
        if (other != thread.number && time > time_in(thread.sent, other))
            state.insert(state.end(), {int64_t(other), int64_t(time)});
    }
    thread.sent = thread.clock;
    if (has_unseen_code) follows_threads = false;
    return state;
}

void note_time(uint64_t time) { own_thread().time = time; }

void tell_outside()
{
    if (!has_connected() || !follows_threads) return;
    const InsideShim inside;
    if (covers(own_thread().told, publish())) return;
    exchange(":tell_outside");
    own_thread().told = publish();
}

}  // namespace spmd::shim

using namespace spmd::shim;
using spmd::ThreadEvent;

extern "C" {

void spmd_thread_event(ThreadEvent event, void* address) noexcept
{
    if (sync_points == nullptr || is_cut_off) return;
    const InsideShim inside;
    if (inside.was_inside) return;
    const int program_errno = errno;
    if (event == ThreadEvent::TellOutside) {
        tell_outside();
    } else if (event == ThreadEvent::HearOutside) {
        hear_outside();
    } else if (event == ThreadEvent::StartStdThread) {
        wrap_std_thread(address);
    } else if (event == ThreadEvent::LoseSight) {
        has_unseen_code = true;
    } else if (event == ThreadEvent::ShareMemory || event == ThreadEvent::MapMemory) {
        if (event == ThreadEvent::ShareMemory || address != nullptr) shares_memory = true;
    } else {
        // In memory that processes share, the other party may be one of those.
        const bool acquires = event == ThreadEvent::Acquire || event == ThreadEvent::RelaxedLoad ||
                              event == ThreadEvent::AcquireLock || event == ThreadEvent::LockForWriting;
        if (shares_memory) acquires ? hear_outside() : tell_outside();
        if (has_had_threads) synchronise(event, address);
    }
    errno = program_errno;
}

int spmd_start_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*), void* argument)
{
    if (sync_points == nullptr) return pthread_create(thread, attributes, function, argument);
    auto* start = new PosixThread{{}, function, argument};
    const int result = pthread_create(thread, attributes, PosixThread::run, start);
    if (result != 0) delete start;
    return result;
}

int spmd_join_thread(pthread_t thread, void** result) { return joined(thread, pthread_join(thread, result)); }

int spmd_try_to_join_thread(pthread_t thread, void** result)
{
    return joined(thread, pthread_tryjoin_np(thread, result));
}

int spmd_join_thread_until(pthread_t thread, void** result, const timespec* deadline)
{
    return joined(thread, pthread_timedjoin_np(thread, result, deadline));
}

void spmd_join_std_thread(std::thread* thread)
{
    const pthread_t id = thread->native_handle();
    thread->join();
    joined(id, 0);
}

int spmd_run_once(pthread_once_t* flag, void (*function)())
{
    running_once = {flag, function};
    const int result = pthread_once(flag, [] {
        const OnceCall own = running_once;
        own.function();
        spmd_thread_event(ThreadEvent::Release, own.flag);
    });
    spmd_thread_event(ThreadEvent::Acquire, flag);
    return result;
}
}
