// Calls that store on their caller's behalf, for test_hidden_accesses.py.
#pragma once
#include <cmath>
#include <cstring>
#include <new>

struct Row {
    int values[6];
};

__aicore__ inline Row row_from(int first)
{
    Row row;
    for (int i = 0; i < 6; ++i) row.values[i] = first + i;
    return row;
}

__aicore__ inline Row passed_on() { return row_from(1); }

struct Holder {
    Row row;
    __aicore__ Holder() : row(passed_on()) {}
};

// Its row starts at 1 only if it is built at the expected address, and not built elsewhere and then moved.
struct Placed {
    Row row;
    __aicore__ Placed(void* expected) : row(row_from(this == expected)) {}
    Placed(const Placed&) = delete;
};

__aicore__ inline Placed placed_at(void* address) { return Placed(address); }

// The attribute keeps these as calls of the C library.
__aicore__ __attribute__((no_builtin)) inline void copy(int* to, const Row* from)
{
    memset(to, 0, sizeof *from);
    memcpy(to, from, sizeof *from);
}
