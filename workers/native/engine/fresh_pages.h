// A worker's part in poisoning the pages of GM when they are first touched. workers/fresh_pages.py has the method.
#pragma once
#include <cstdint>

namespace spmd::fresh_pages {

// For the signal handler, with an address in GM. Returns whether its page was only waiting for this, and is open now.
bool open_if_deferred(uintptr_t address);

// After a fault, which may have struck while a page was being filled.
void unlock();

}  // namespace spmd::fresh_pages
