"""Lets the optimiser vectorise loops that call `expf`, over threads or over the elements of a tensor or a register.

Method: each call gets the attribute that names a variant of its function for vectors. The variant gives the same bits
(workers/native/include/spmd/elements/vector_exp.h).

Source: the attribute is LLVM's, for the vector function ABI.

Leaves alone: the other functions of the C library, and all code for a CPU without AVX2, which has no variant.
"""

from __future__ import annotations

from spmd_ascend.compiler import ir

_SCALAR, _VARIANT = "@llvm.exp.f32", "@spmd_expf_of_eight"
_ATTRIBUTE = f' "vector-function-abi-variant"="_ZGV_LLVM_N8v_{_SCALAR[1:]}({_VARIANT[1:]})"'


def name_variants(module: ir.Module, roots: list[str]) -> list[str]:
    """Returns the variants, which the module must keep although nothing calls them yet."""
    reached = module.reachable(roots)
    if _SCALAR not in reached or _VARIANT not in module.functions:
        return []

    def with_variant(instruction: str) -> list[str]:
        if ir.callee(instruction) != _SCALAR:
            return [instruction]
        call = ir.without_metadata(instruction)
        return [call + _ATTRIBUTE + instruction.removeprefix(call)]

    for function in module.definitions(reached):
        if _SCALAR in module.references(function.name):
            function.expand(with_variant)
    variant = module.functions[_VARIANT]
    variant.header = variant.header.replace(" linkonce_odr ", " weak_odr hidden ", 1)
    return [_VARIANT]
