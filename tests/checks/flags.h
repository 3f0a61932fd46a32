// The steps that the cases about flags share. In UB, a row is at byte 0, a flag to raise at 4096, and one seen at 8192.
#pragma once
#include "shorthand.h"

__aicore__ inline void PrepareRowAndFlag(int flag = 1)
{
    Duplicate(Ub<int>(0), 7, 64);
    Duplicate(Ub<int>(4096), flag, 8);
    PipeBarrier<PIPE_ALL>();
}

__aicore__ inline int FetchFlag(__gm__ int* flag)
{
    DataCopy(Ub<int>(8192), Gm(flag), 8);
    PipeBarrier<PIPE_ALL>();
    return Ub<int>(8192).GetValue(0);
}

__aicore__ inline void AwaitFlag(__gm__ int* flag, int value)
{
    while (FetchFlag(flag) != value) {
    }
}
