// Reports whatever ends the process early: a signal, an exception, exit(), or a call that is not emulated.
//
// The report takes the place of a reply. It is a list, where a reply is a map: a cause, a text, a signal's number, the
// address that could not be reached, the stack pointer, and then the call stack. It is written without the heap, which
// may be broken.
#include <cxxabi.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include <exception>

#include "process.h"
#include "spmd/host/log.h"

namespace spmd::host {
namespace {

constexpr size_t MOST_FRAMES = 200, MOST_TEXT = 2000;

struct Ending {
    std::string_view cause, text;
    uint64_t signal = 0, address = 0, stack_pointer = 0;
} ending;

uint64_t frames[MOST_FRAMES];
size_t frame_count = 0;

void send_head(char type, uint64_t number)
{
    const char head[] = {type, char(number >> 8), char(number)};
    send({head, sizeof head});
}

void send_number(uint64_t number)
{
    const uint64_t big_endian = __builtin_bswap64(number);
    send("\xcf");
    send({reinterpret_cast<const char*>(&big_endian), sizeof big_endian});
}

[[noreturn]] void send_ending()
{
    send_head('\xdc', 5 + frame_count);
    for (const std::string_view text : {ending.cause, ending.text.substr(0, MOST_TEXT)}) {
        send_head('\xda', text.size());
        send(text);
    }
    for (const uint64_t number : {ending.signal, ending.address, ending.stack_pointer}) send_number(number);
    for (size_t index = 0; index < frame_count; ++index) send_number(frames[index]);
    _exit(1);
}

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void*)
{
    // A return address lies after its call, perhaps on the next line.
    int is_exact = 0;
    const uint64_t address = _Unwind_GetIPInfo(context, &is_exact);
    frames[frame_count++] = is_exact ? address : address - 1;
    return frame_count < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// Walking a broken stack may fault. That comes here again, and the frames so far are sent.
[[noreturn]] void end(const Ending& first)
{
    if (ending.cause.empty()) {
        ending = first;
        _Unwind_Backtrace(add_frame, nullptr);
    }
    send_ending();
}

void on_signal(int number, siginfo_t* info, void* context)
{
    greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    const uint64_t address = info->si_code > 0 && info->si_code != SI_KERNEL ? uint64_t(info->si_addr) : UINT64_MAX;
    if (number == SIGSEGV && address == uint64_t(registers[REG_RIP])) {
        // A call has gone to where there is no code, so the walk starts at that call.
        registers[REG_RIP] = *reinterpret_cast<greg_t*>(registers[REG_RSP]) - 1;
        registers[REG_RSP] += sizeof(greg_t);
    }
    end({"signal", "", uint64_t(number), address, uint64_t(registers[REG_RSP])});
}

// Nothing catches the exception, so the stack is still that of the throw.
[[noreturn]] void on_terminate()
{
    const std::type_info* const type = abi::__cxa_current_exception_type();
    if (!type) abort();
    std::string text = demangled(type->name());
    try {
        throw;
    } catch (const std::exception& error) {
        text = text + ": " + error.what();
    } catch (...) {
    }
    end({"exception", text});
}

}  // namespace

void report_endings()
{
    static char signal_stack[1 << 18];
    const stack_t stack = {signal_stack, 0, sizeof signal_stack};
    sigaltstack(&stack, nullptr);

    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM})
        sigaction(number, &action, nullptr);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);

    std::set_terminate(on_terminate);
    atexit([] { end({"exit", ""}); });
}

void refuse_as_not_emulated(const char* what) { end({"not emulated", what}); }

std::string demangled(const char* name)
{
    const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(name, nullptr, nullptr, nullptr), free);
    return text ? text.get() : name;
}

}  // namespace spmd::host
