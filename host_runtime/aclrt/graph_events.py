"""What the calls on events do in a graph.

A record and a wait within one graph become an edge: a private event of one bit, which is cleared before each replay.
In a capture, such a wait also takes its stream into the graph. The events that reach out of a graph stay real tasks.
"""

from __future__ import annotations

import functools

from host_runtime.aclrt.event_tasks import EXTERNAL, IPC, SYNC, Event, EventKind, Record, RecordInGraph, Wait
from host_runtime.aclrt.state import RuntimeState
from host_runtime.errors import Code, refusal
from host_runtime.graphs.graph import Node
from host_runtime.graphs.recorders import Builder, Capture
from host_runtime.streams.tasks import Recipe, Stream


def _open_capture_of(event: Event) -> Capture | None:
    recorder = event.in_graph.recorder if event.in_graph else None
    return recorder if isinstance(recorder, Capture) and not recorder.is_over else None


def refuse_if_captured(event: Event) -> None:
    if capture := _open_capture_of(event):
        message = "the event's record is being captured, so it is not running"
        raise capture.broken_by(Code.ACL_ERROR_RT_EVENT_CAPTURED, message)


def _edge_recorder(stream: Stream, event: Event) -> Capture | Builder | None:
    """The stream's recorder, if this event makes an edge in its graph."""
    recorder = stream.recorder
    if isinstance(recorder, Capture) and event.flags & IPC:
        raise recorder.broken_by(Code.ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "a capture takes no event with ACL_EVENT_IPC")
    if isinstance(recorder, Capture) and not event.flags & EXTERNAL:
        return recorder
    return recorder if isinstance(recorder, Builder) and not event.has_bit else None


def record(state: RuntimeState, stream: Stream, event: Event) -> bool:
    """Returns False if it is an ordinary record, which is left to the caller."""
    recorder, call = _edge_recorder(stream, event), state.thread.call
    if recorder is None:
        return False
    edge = Event(EventKind.WITH_FLAG, SYNC | EXTERNAL)
    recorder.add(stream, Node(functools.partial(Record, edge), call))
    recorder.graph.before_replay.append(functools.partial(setattr, edge, "is_set", False))
    progress = recorder.progress_of(stream) if isinstance(recorder, Capture) else None
    event.in_graph = RecordInGraph(recorder, edge, call, progress)
    if progress and event.kind is not EventKind.EX:
        state.warn("the manual says that a capture needs events from aclrtCreateEventExWithFlag")
    return True


def wait(state: RuntimeState, stream: Stream, event: Event, timeout_ns: int | None) -> bool:
    """Returns False if it is an ordinary wait, which is left to the caller."""
    capture, recorded = _open_capture_of(event), event.in_graph
    if capture and stream.recorder is not capture:
        _take_into(capture, stream)
    recorder = _edge_recorder(stream, event)
    if recorder is None:
        if recorded:
            message = "the event's last record went into a graph, so this does not wait for it"
            state.warn(f"{message}; ACL_EVENT_RECORD_EXTERNAL would", recorded.call.detail("recorded at"))
        return recorded is not None and event.latest is None
    if recorded is None or recorded.recorder is not recorder:
        message = "the event has no record in this graph for the wait to follow"
        if isinstance(recorder, Capture):
            raise recorder.broken_by(Code.ACL_ERROR_RT_CAPTURE_DEPENDENCY, message)
        raise refusal(Code.ACL_ERROR_RT_CAPTURE_DEPENDENCY, message)
    recorder.add(stream, Node(functools.partial(Wait, recorded.edge, timeout_ns), state.thread.call))
    if capture and recorded.progress:
        capture.note_wait(stream, recorded.progress)
    return True


def _take_into(capture: Capture, stream: Stream) -> None:
    if stream is stream.context.default_stream:
        message = "the event is being captured, and the default stream cannot join a capture"
        raise capture.broken_by(Code.ACL_ERROR_RT_STREAM_CAPTURE_IMPLICIT, message)
    if stream.recorder or stream.context is not capture.graph.context:
        message = "the event is being captured into one graph, and the stream belongs to another graph or context"
        raise capture.broken_by(Code.ACL_ERROR_STREAM_CAPTURE_CONFLICT, message)
    capture.take_in(stream)


def add_external(state: RuntimeState, stream: Stream, event: Event, recipe: Recipe) -> None:
    """A record or a wait with the flag EXTERNAL. Each replay makes it as if the host had queued it with that replay."""
    capture = stream.recorder
    if not isinstance(capture, Capture):
        raise refusal(Code.ACL_ERROR_RT_STREAM_NOT_CAPTURED, "the flag EXTERNAL needs a stream that is being captured")
    if event.kind is not EventKind.EX or event.flags != SYNC:
        message = "the flag EXTERNAL needs an event from aclrtCreateEventExWithFlag, with only ACL_EVENT_SYNC"
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, message)
    if event in capture.external_events:
        raise refusal(Code.ACL_ERROR_RT_PARAM_INVALID, "a graph takes only one external record or wait of an event")
    capture.add(stream, Node(recipe, state.thread.call, binds_early=True))
    capture.external_events.add(event)
