#pragma once
#include <unistd.h>

#include <fstream>
#include <string>

// In KiB. The host runtime is the parent of a program.
inline long peak_of_runtime()
{
    std::ifstream status("/proc/" + std::to_string(getppid()) + "/status");
    for (std::string word; status >> word && word != "VmHWM:";) {
    }
    long kibibytes = 0;
    status >> kibibytes;
    return kibibytes;
}
