"""Reads LLVM IR. Passes use the names of `module` through this package, as in `ir.callee`."""

from spmd_ascend.compiler.ir.module import *  # noqa: F403
