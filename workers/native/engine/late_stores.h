// Under a seed, a thread's plain store to GM may reach other cores only at its block's next fence, or when its VF ends.
//
// Method. The store goes to GM at once, and the value that it replaces is noted (simt/seeded_regions.h). Whenever other
// work is to run, the old values are put back, and when this core goes on, the new ones. So a core sees its own stores,
// and loads cost nothing. Volatile stores and atomics are never late, so they overtake the others.
//
// Source. The manual says that a fence orders a thread's accesses for other cores. That they are not ordered without
// one, and the method, are our own.
//
// What it can miss. Only the last LateStores::CAPACITY stores of a core are late, and any thread's fence publishes
// those of the whole block. Loads are never early.
#pragma once
#include "spmd/abi/seeds.h"

namespace spmd {

void hide(LateStores& late);
void show(LateStores& late);

}  // namespace spmd
