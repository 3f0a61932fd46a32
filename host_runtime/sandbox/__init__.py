"""Gives a program, and all that it starts, a private view of the whole file system.

A seccomp filter stops the program at each system call that names a file, and a tracer puts another path in its place
where needed. What the program changes is first copied to a private folder, and all else is read where it lies. So
nothing is copied beforehand, and links, `..` and absolute paths need no care of their own. This takes no privileges and
no namespaces, which most containers lack. Where processes cannot be traced, a filter ends a program at its first write.

It guards against accidents, and not against a program that sets out to escape.

The tracer starts once for each seed, so it imports only what loads quickly, and keeps its paths as bytes.
"""
