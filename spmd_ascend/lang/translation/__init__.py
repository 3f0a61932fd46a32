"""Turns the syntax tree of a Python kernel into Ascend C.

Method: it walks each function with the type of every value known, so that it can write out NumPy's arithmetic and word
each error for the Python line. It has no code for any single call of the API: it asks clang whether a call exists and
what it returns. Constants are computed by Python. A helper function is translated anew for each set of argument types.

| file | job |
|---|---|
| `translate` | a kernel, and each function that it reaches |
| `statements`, `ranges`, `assignments`, `printing`, `expressions` | the walk over one function |
| `constants`, `members`, `operators`, `comparisons`, `logic` | what each kind of expression means |
| `calls`, `builtin_calls`, `device_calls`, `api_calls`, `api_arguments` | what each kind of call means |
| `conversions`, `promotion`, `type_names`, `types`, `values` | types, and values of them |
| `variables`, `scope`, `unit` | which assignments reach which reads; the state of one function; that of one kernel |
| `cpp_file`, `support.h`, `clang_questions`, `wording` | the C++ text; what it may need; asking clang; errors |
"""
