"""The calls that launch kernels by their handles, and that limit launches."""

from __future__ import annotations

from host_runtime.aclrt.signatures import (
    CONST_DEVICE_POINTER,
    CONST_POINTER,
    FUNCTION,
    POINTER,
    SIZE,
    TEXT,
    UINT32,
    UINT64,
    Call,
    Family,
    In,
    Kind,
    OnlyInC,
    Out,
    Side,
)
from host_runtime.aclrt.table.common import (
    ALL_SIDES,
    ANY_STREAM,
    NAME_RESULT,
    OPTIONAL_STREAM,
    RESERVED,
)


def _bytes(size: str) -> Kind:
    return Kind("void*", "values.Argument", f"bytes({{name}}, {size})", "values.argument({name})")


_BINARY = Kind("aclrtBinHandle", "Binary")
_VALUES = Kind("void**", "Sequence[values.Argument]", checked="list(map(values.argument, {name}))")
_CONFIGURATION = Kind(
    "aclrtLaunchKernelCfg*", "Mapping[int, int] | None", "fields({name})", "values.attributes({name})"
)
_PLACEHOLDERS = Kind(
    "aclrtPlaceHolderInfo*",
    "Sequence[tuple[int, int]]",
    "fields({name}, placeHolderNum)",
    'values.pairs({name}, "{name}")',
)

_FUNCTION = In(FUNCTION, "funcHandle", "function")
_BLOCKS = In(UINT32, "numBlocks", "blocks")
_ATTRIBUTES = In(_CONFIGURATION, "cfg", "attributes")
_LIST = In(Kind("aclrtArgsHandle", "ArgumentList"), "argsHandle", "arguments")
_PARAMETER = In(Kind("aclrtParamHandle", "Parameter"), "paramHandle", "parameter")
_VALUE: list[In | OnlyInC] = [In(_bytes("paramSize"), "param", "value"), OnlyInC(SIZE, "paramSize")]
_STRUCT_IN_GM = [In(CONST_DEVICE_POINTER, "argsData", "arguments"), In(SIZE, "argsSize", "size")]

_HANDLES = [
    Call(
        "aclrtBinaryLoadFromFile",
        [In(TEXT, "binPath"), OnlyInC(Kind("aclrtBinaryLoadOptions*"), "options"), Out(_BINARY, "binHandle")],
        "Loads an object or a library that `spmd-ascend cc` made.",
        by_hand=ALL_SIDES,
    ),
    Call(
        "aclrtBinaryUnLoad",
        [In(_BINARY, "binHandle", "binary")],
        "Unloads it. Queued launches of its kernels still run.",
    ),
    Call(
        "aclrtBinaryGetFunction",
        [In(_BINARY, "binHandle", "binary"), In(TEXT, "kernelName", "name"), Out(FUNCTION, "funcHandle")],
        "Gives a binary's kernel, by its name.",
    ),
    Call(
        "aclrtGetFuncBySymbol",
        [In(CONST_POINTER, "symbol"), Out(FUNCTION, "funcHandle")],
        "Gives the handle of one of the program's own kernels.",
        by_hand=ALL_SIDES,
    ),
    Call("aclrtGetFunctionName", [_FUNCTION, *NAME_RESULT], "Gives the kernel's name."),
    Call("aclrtKernelArgsInit", [_FUNCTION, Out(_LIST.kind, "argsHandle")], "Creates an empty list of arguments."),
    Call("aclrtKernelArgsAppend", [_LIST, *_VALUE, Out(_PARAMETER.kind, "paramHandle")], "Adds an argument."),
    Call(
        "aclrtKernelArgsAppendPlaceHolder",
        [_LIST, Out(_PARAMETER.kind, "paramHandle")],
        "Adds a pointer to data that each launch copies to GM.",
    ),
    Call(
        "aclrtKernelArgsGetPlaceHolderBuffer",
        [_LIST, _PARAMETER, In(SIZE, "dataSize"), Out(POINTER, "bufferAddr")],
        "Gives the host's buffer for that data.",
        by_hand=Side.PYTHON,
    ),
    Call("aclrtKernelArgsParaUpdate", [_LIST, _PARAMETER, *_VALUE], "Changes an argument."),
    Call("aclrtKernelArgsFinalize", [_LIST], "Closes the list, so that it can be launched with."),
    Call(
        "aclrtLaunchKernelWithConfig",
        [_FUNCTION, _BLOCKS, ANY_STREAM, _ATTRIBUTES, _LIST, RESERVED],
        "Queues a launch with a list of arguments.",
    ),
    Call(
        "aclrtLaunchKernelWithArgsArray",
        [
            In(Kind("void*", FUNCTION.python), "func", "function"),
            _BLOCKS,
            ANY_STREAM,
            _ATTRIBUTES,
            In(_VALUES, "args", "arguments"),
        ],
        "Queues a launch with one value for each parameter.",
        by_hand=Side.SHIM,
    ),
    Call(
        "aclrtLaunchKernelWithHostArgs",
        [
            _FUNCTION,
            _BLOCKS,
            ANY_STREAM,
            _ATTRIBUTES,
            In(_bytes("argsSize"), "hostArgs", "packed"),
            OnlyInC(SIZE, "argsSize"),
            In(_PLACEHOLDERS, "placeHolderArray", "placeholders", default="()"),
            OnlyInC(SIZE, "placeHolderNum"),
        ],
        "Queues a launch whose arguments are a struct in the host's memory.",
    ),
    Call(
        "aclrtLaunchKernel",
        [_FUNCTION, _BLOCKS, *_STRUCT_IN_GM, OPTIONAL_STREAM],
        "Queues a launch whose arguments are a struct in GM.",
    ),
    Call(
        "aclrtLaunchKernelV2",
        [_FUNCTION, _BLOCKS, *_STRUCT_IN_GM, _ATTRIBUTES, OPTIONAL_STREAM],
        "Queues such a launch, with attributes.",
    ),
]

_TIME_LIMITS = [
    Call(
        "aclrtSetOpExecuteTimeOut",
        [In(UINT32, "timeout", "seconds")],
        "Limits each later launch to that many seconds of the device's time. 0 is no limit.",
    ),
    Call(
        "aclrtSetOpExecuteTimeOutV2",
        [In(UINT64, "timeout", "microseconds"), Out(UINT64, "actualTimeout")],
        "Limits each later launch to that many microseconds, and gives the limit. 0 is none, and gives 2^64 - 1.",
    ),
]

FAMILIES = [
    Family("kernel_handles", "Launching by handle", "host.kernels", _HANDLES),
    Family("time_limits", "Time limits of launches", "host.launcher", _TIME_LIMITS),
]
