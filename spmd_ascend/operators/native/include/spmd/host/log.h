// What a host side tells the emulator while one of its functions runs.
#pragma once

namespace spmd::host {

enum Level { DEBUG_LEVEL, INFO_LEVEL, WARNING_LEVEL, ERROR_LEVEL };

// Errors are kept, and become the report if the function fails. Messages of ASCEND_GLOBAL_LOG_LEVEL and above are
// also printed, if that variable is set.
__attribute__((format(printf, 4, 5))) void log(int level, const char* file, int line, const char* format, ...);

// Whether `log` does anything with a message of that level.
bool is_logged(int level);

// That line has evaluated GRAPH_FAILED.
void note_failure(const char* file, int line);

// Ends the call with a report that `what` is not emulated.
[[noreturn]] void refuse_as_not_emulated(const char* what);

}  // namespace spmd::host
