#include "spmd/host/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "process.h"

namespace spmd::host {
namespace {

// It keeps only the latest, because a loop may log without end.
class Notes {
public:
    void add(const Packed& note)
    {
        if (notes.size() == MOST) notes.erase(notes.begin());
        notes.push_back(note);
    }

    Packed take()
    {
        const Packed all(notes);
        notes.clear();
        return all;
    }

private:
    static constexpr size_t MOST = 64;
    std::vector<Packed> notes;
};

// Static variables of the user's may log while they are made, so these are made first.
__attribute__((init_priority(101))) Notes errors, failures;

bool is_printed(int level)
{
    static const char* const lowest = getenv("ASCEND_GLOBAL_LOG_LEVEL");
    return lowest && level >= atoi(lowest);
}

}  // namespace

bool is_logged(int level) { return level >= ERROR_LEVEL || is_printed(level); }

void log(int level, const char* file, int line, const char* format, ...)
{
    if (!is_logged(level)) return;
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (level >= ERROR_LEVEL) errors.add(Packed::tuple({&text[0], file, line}));
    if (is_printed(level)) {
        static const char* const NAMES[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
        const char* const to_output = getenv("ASCEND_SLOG_PRINT_TO_STDOUT");
        fprintf(to_output && atoi(to_output) == 1 ? stdout : stderr, "[%s] %s:%d %s\n",
                NAMES[std::clamp<int>(level, DEBUG_LEVEL, ERROR_LEVEL)], file, line, text);
    }
}

void note_failure(const char* file, int line) { failures.add(Packed::tuple({file, line})); }

Packed take_errors() { return errors.take(); }
Packed take_failures() { return failures.take(); }

}  // namespace spmd::host
