"""What a checked build keeps beside each value, so that the checker can judge its uses (access_checks.py).

A value's shadow has three parts:

- Its *origin* is a byte, which is 0 for a good value. Otherwise it says why that is undefined, or where it wrapped.
- The *base* of a pointer is the pointer that it was derived from. Bounds are those of the memory that the base is in.
- Its *size* is that of the local variable that a pointer points into, and is 0 for any other memory.

Shadows go wherever values go: through arithmetic, variables, members, references, calls, and into a VF.

    emitter.py     a shadow as IR values, and the writing of instructions
    api_calls.py   what the parameters of the device API mean
    storage.py     which functions pass shadows on, and which variables hold them
    flow.py        which parts of which shadows are needed at all
    plan.py        all of those for one unit
    accesses.py    loads, stores and copies
    variables.py   the shadows of local variables
    unset.py       which bytes of a variable start as undefined
    signatures.py  the shadows of arguments and results
    other_calls.py calls of the API and the C library
    wrapping.py    arithmetic that may not fit
    choices.py     branches that only choose between values

Source: shadow values that are checked only where they are used follow Memcheck and MemorySanitizer. A base and a size
that travel beside each pointer follow SoftBound (Nagarakatte and others, PLDI 2009).
"""
