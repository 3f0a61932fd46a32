"""The calls that make and replay graphs."""

from __future__ import annotations

from host_runtime.aclrt.signatures import (
    DEVICE_POINTER,
    INT32,
    SIZE,
    STREAM,
    TEXT,
    UINT32,
    Call,
    Family,
    In,
    Kind,
    OnlyInC,
    Out,
    Side,
    enumeration,
)
from host_runtime.aclrt.table.common import (
    ALL_SIDES,
    ANY_STREAM,
    CALLERS,
    NAME_RESULT,
    OPTIONAL_STREAM,
    RESERVED,
)

_MODE = enumeration("aclmdlRICaptureMode")
_GROUP = Kind("aclrtTaskGrp", "TaskGroup")
_LABEL = Kind("aclrtLabel", "Label")
_LABELS = Kind("aclrtLabel*", "Sequence[Label]", "list({name}, num)", "[self._handle(one, Label) for one in {name}]")
_LABEL_LIST = Kind("aclrtLabelList", "LabelList")

_GRAPH = In(Kind("aclmdlRI", "Graph"), "modelRI", "graph")
_NEW_GRAPH = Out(_GRAPH.kind, "modelRI")
_OWN_STREAM = In(STREAM, "stream")

_CAPTURES = [
    Call(
        "aclmdlRICaptureBegin",
        [ANY_STREAM, In(_MODE, "mode", default="0")],
        "From now on, the stream's tasks go into a graph and do not run.",
    ),
    Call("aclmdlRICaptureEnd", [ANY_STREAM, _NEW_GRAPH], "Ends the capture, and gives its graph."),
    Call(
        "aclmdlRICaptureGetInfo",
        [
            ANY_STREAM,
            Out(enumeration("aclmdlRICaptureStatus"), "status"),
            Out(Kind("aclmdlRI", "Graph | None"), "modelRI"),
        ],
        "Gives the state of the stream's capture, and its graph.",
        by_hand=Side.SHIM,
    ),
    Call(
        "aclmdlRICaptureThreadExchangeMode",
        [In(Kind("aclmdlRICaptureMode*"), "mode")],
        "Sets this thread's mode, and gives the one that it had.",
        by_hand=CALLERS,
    ),
    Call(
        "aclmdlRICaptureTaskGrpBegin", [ANY_STREAM], "Starts a group of captured launches, which can be replaced later."
    ),
    Call("aclmdlRICaptureTaskGrpEnd", [ANY_STREAM, Out(_GROUP, "handle")], "Ends the group, and gives it."),
    Call(
        "aclmdlRICaptureTaskUpdateBegin",
        [ANY_STREAM, In(_GROUP, "handle", "group")],
        "From now on, the stream's launches replace those of the group.",
    ),
    Call("aclmdlRICaptureTaskUpdateEnd", [ANY_STREAM], "Ends the update."),
]

_BUILDING = [
    Call(
        "aclmdlRIBuildBegin",
        [_NEW_GRAPH, In(UINT32, "flag", "flags", default="0")],
        "Creates an empty graph, to be built by hand.",
    ),
    Call(
        "aclmdlRIBindStream",
        [_GRAPH, _OWN_STREAM, In(UINT32, "flag")],
        "Makes a stream with ACL_STREAM_PERSISTENT a branch of the graph.",
    ),
    Call("aclmdlRIUnbindStream", [_GRAPH, _OWN_STREAM], "Takes the stream out of the graph."),
    Call("aclmdlRIEndTask", [_GRAPH, _OWN_STREAM], "Adds the task at which the graph ends."),
    Call("aclmdlRIBuildEnd", [_GRAPH, RESERVED], "Ends the building."),
    Call(
        "aclrtActiveStream",
        [In(STREAM, "activeStream", "started"), _OWN_STREAM],
        "Adds a task that starts another branch.",
    ),
    Call(
        "aclrtSwitchStream",
        [
            In(DEVICE_POINTER, "leftValue", "left"),
            In(enumeration("aclrtCondition"), "cond", "condition"),
            In(DEVICE_POINTER, "rightValue", "right"),
            In(enumeration("aclrtCompareDataType"), "dataType", "data_type"),
            In(STREAM, "trueStream", "true_stream"),
            OnlyInC(STREAM, "falseStream"),
            _OWN_STREAM,
        ],
        "Adds a task that compares two integers in GM, and goes on in another branch if the test holds.",
    ),
    Call("aclrtCreateLabel", [Out(_LABEL, "label")], "Creates a label."),
    Call("aclrtDestroyLabel", [In(_LABEL, "label")], "Destroys the label."),
    Call("aclrtSetLabel", [In(_LABEL, "label"), _OWN_STREAM], "Puts the label at the branch's present end."),
    Call(
        "aclrtCreateLabelList",
        [In(_LABELS, "labels"), OnlyInC(SIZE, "num"), Out(_LABEL_LIST, "labelList")],
        "Creates a list of labels.",
    ),
    Call("aclrtDestroyLabelList", [In(_LABEL_LIST, "labelList", "labels")], "Destroys the list."),
    Call(
        "aclrtSwitchLabelByIndex",
        [
            In(DEVICE_POINTER, "ptr", "index"),
            In(UINT32, "maxValue", "length"),
            In(_LABEL_LIST, "labelList", "labels"),
            _OWN_STREAM,
        ],
        "Adds a task that jumps to the label whose index is in GM.",
    ),
]

_GRAPHS = [
    Call("aclmdlRIExecuteAsync", [_GRAPH, OPTIONAL_STREAM], "Queues a replay of the graph."),
    Call(
        "aclmdlRIExecute",
        [_GRAPH, In(INT32, "timeout", "milliseconds", default="-1")],
        "Replays the graph, and waits for it for at most that many milliseconds. -1 is no limit.",
    ),
    Call("aclmdlRIDestroy", [_GRAPH], "Destroys the graph."),
    Call("aclmdlRIGetId", [_GRAPH, Out(UINT32, "modelRIId")], "Gives the number by which reports name the graph."),
    Call("aclmdlRISetName", [_GRAPH, In(TEXT, "name")], "Names the graph."),
    Call("aclmdlRIGetName", [_GRAPH, *NAME_RESULT], "Gives the graph's name."),
    Call("aclmdlRIDebugPrint", [_GRAPH], "Prints the graph's tasks."),
    Call(
        "aclmdlRIDebugJsonPrint",
        [_GRAPH, In(TEXT, "path"), OnlyInC(UINT32, "flags")],
        "Writes the graph's tasks to a JSON file.",
        by_hand=ALL_SIDES,
    ),
]

FAMILIES = [
    Family("captures", "Capturing graphs", "host.captures", _CAPTURES),
    Family("built_graphs", "Building graphs by hand", "host.built_graphs", _BUILDING),
    Family("graphs", "Replaying graphs", "host.graphs", _GRAPHS),
]
