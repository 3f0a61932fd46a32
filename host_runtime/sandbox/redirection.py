"""Points the paths of a system call at the program's own view. An OSError from here is the result of that call."""

from __future__ import annotations

import errno
import os
import stat

from host_runtime.sandbox import system_calls as calls
from host_runtime.sandbox.filters import OPENS_TO_WRITE
from host_runtime.sandbox.tracee import SystemCall
from host_runtime.sandbox.view import Refusal, View, failure, is_kernels

_AF_UNIX = b"\1\0"


def redirect(call: SystemCall, view: View) -> int | None:
    """Returns the call's result, if the kernel is not to be asked."""
    if call.number in calls.REFUSED:
        raise Refusal(f"it calls {calls.REFUSED[call.number]}: leave that out, or use `run --seed`")
    if call.number == calls.GETCWD:
        return _working_directory(call, view)
    if call.number == calls.BIND:
        address = call.read(1, 3)
        if address[:2] == _AF_UNIX and call.descriptor(2) > 2 and address[2:] != b"\0":
            raise Refusal("it makes a socket with a file's name: give it an abstract name, or use `run --seed`")
    elif call.number in calls.BY_DESCRIPTOR:
        if place := _prepare_open_file(call, call.descriptor(0), view):
            call.number = calls.BY_DESCRIPTOR[call.number]
            call.set_path(0, place)
    else:
        for argument in calls.WITH_PATHS[call.number]:
            _redirect_path(call, argument, view)
    return None


def place_of_descriptor(call: SystemCall, descriptor: int) -> bytes:
    link = "cwd" if descriptor == calls.AT_FDCWD else f"fd/{descriptor}"
    try:
        return os.readlink(f"/proc/{call.thread}/{link}".encode())
    except FileNotFoundError:
        raise failure(errno.EBADF) from None


def _working_directory(call: SystemCall, view: View) -> int | None:
    place = place_of_descriptor(call, calls.AT_FDCWD)
    if not view.is_private(place) or place.endswith(b" (deleted)"):
        return None
    path = view.path_of(place) + b"\0"
    if len(path) > call.arguments[1]:
        raise failure(errno.ERANGE)
    call.write(call.arguments[0], path)
    return len(path)


def _prepare_open_file(call: SystemCall, descriptor: int, view: View) -> bytes | None:
    """For a change of its attributes. Returns where to make that instead, if the file is a real one."""
    place = place_of_descriptor(call, descriptor)
    if view.is_private(place) or is_kernels(place) or not place.startswith(b"/") or place.endswith(b" (deleted)"):
        return None
    _prepare(view, calls.CHANGE, place, 0)
    return view.place_of(place)


def _redirect_path(call: SystemCall, argument: calls.PathArgument, view: View) -> None:
    use, flags = argument.use, _flags(call, argument)
    folder = calls.AT_FDCWD if argument.folder is None else call.descriptor(argument.folder)
    is_null = call.arguments[argument.path] == 0
    given = b"" if is_null else call.path(argument.path)
    if not given:
        means_descriptor = folder >= 0 if is_null else flags & calls.AT_EMPTY_PATH
        if use == calls.CHANGE and means_descriptor and (place := _prepare_open_file(call, folder, view)):
            call.set_path(argument.path, place)
        return
    start = b"/" if given.startswith(b"/") else place_of_descriptor(call, folder)
    if not start.startswith(b"/"):
        raise failure(errno.ENOTDIR)
    if use == calls.UNLINK and flags & calls.AT_REMOVEDIR:
        use = calls.RMDIR
    if use in (calls.RMDIR, calls.MOVE, calls.REPLACE) and os.path.basename(given.rstrip(b"/")) in (b"", b".", b".."):
        raise failure(errno.EINVAL)
    must_be_folder = given.endswith((b"/", b"/."))
    follows = _follows(argument, flags) or (must_be_folder and use in (calls.LOOK, calls.OPEN, calls.CHANGE))
    path, is_reached = view.resolve(given, start, follows, call.thread)
    if not is_kernels(path):
        _prepare(view, use, path, flags)
    place = view.place_of(path)
    if place != path or not is_reached:
        call.set_path(argument.path, place + b"/" if must_be_folder else place)


def _flags(call: SystemCall, argument: calls.PathArgument) -> int:
    if argument.flags is not None:
        return call.arguments[argument.flags]
    return os.O_WRONLY | os.O_CREAT | os.O_TRUNC if argument.use == calls.OPEN else 0


def _follows(argument: calls.PathArgument, flags: int) -> bool:
    if argument.use == calls.OPEN:
        return not flags & os.O_NOFOLLOW and not (flags & os.O_CREAT and flags & os.O_EXCL)
    if argument.follows:
        return not flags & calls.AT_SYMLINK_NOFOLLOW
    return argument.use == calls.CHANGE and bool(flags & calls.AT_SYMLINK_FOLLOW)


def _prepare(view: View, use: int, path: bytes, flags: int) -> None:
    """Makes private all that the call could change, or else fails it."""
    if use == calls.LOOK or view.is_shared(path):
        return
    mode = view.mode(path)
    if use == calls.OPEN:
        _prepare_open(view, path, mode, flags)
    elif use == calls.CREATE and mode:
        raise failure(errno.EEXIST)
    elif use not in (calls.CREATE, calls.REPLACE) and not mode:
        raise failure(errno.ENOENT)
    elif use not in (calls.CHANGE, calls.RESIZE):
        _prepare_entry(view, use, path, mode)
    elif stat.S_ISDIR(mode):
        view.merge(path)
    else:
        if use == calls.RESIZE:
            view.require_writable(path)
        view.take(path)


def _prepare_entry(view: View, use: int, path: bytes, mode: int) -> None:
    """For a call that adds the path to its folder, or takes it away."""
    view.require_writable(os.path.dirname(path))
    if stat.S_ISDIR(mode) and use == calls.UNLINK:
        raise failure(errno.EISDIR)
    if stat.S_ISDIR(mode) and use == calls.RMDIR and view.names_in(path):
        raise failure(errno.ENOTEMPTY)
    view.take(path, with_content=use != calls.UNLINK)


def _prepare_open(view: View, path: bytes, mode: int, flags: int) -> None:
    is_real = view.place_of(path) == path
    if flags & os.O_PATH:
        return
    if not mode:
        if not flags & os.O_CREAT:
            raise failure(errno.ENOENT)
        _prepare_entry(view, calls.CREATE, path, mode)
    elif flags & os.O_CREAT and flags & os.O_EXCL:
        raise failure(errno.EEXIST)
    elif stat.S_ISDIR(mode) and flags & os.O_TMPFILE == os.O_TMPFILE:
        view.require_writable(path)
        view.merge(path)
    elif stat.S_ISDIR(mode):
        view.prepare_listing(path)
    elif stat.S_ISFIFO(mode) and is_real:
        raise Refusal(f"it opens the named pipe {os.fsdecode(path)}, which they would share: give it a file")
    elif flags & OPENS_TO_WRITE & ~os.O_CREAT and (stat.S_ISREG(mode) or stat.S_ISBLK(mode)):
        view.require_writable(path)
        view.take(path, with_content=stat.S_ISBLK(mode) or not flags & os.O_TRUNC)
