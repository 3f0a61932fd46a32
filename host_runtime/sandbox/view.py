"""The files as one program sees them: the real ones, overlaid with its own changes."""

from __future__ import annotations

import errno
import os
import stat

_MAX_LINKS = 40


class Refusal(Exception):
    """The program cannot go on without reaching the real files, or without seeing what it would not see by itself."""


def failure(number: int) -> OSError:
    """What the program's call fails with."""
    return OSError(number, os.strerror(number))


def is_kernels(path: bytes) -> bool:
    """These describe processes and devices, and hold nobody's data."""
    return path.startswith((b"/proc/", b"/sys/"))


class View:
    """A path here is absolute and has no links. Its private twin is the same path below `root`.

    Once a path is *taken*, its twin alone says what is there and below, even that nothing is. The folders above are
    *merged*: each has a twin, but its other entries are still the real ones. The folder that holds `root` holds the
    other programs' roots too, and looks empty. The folder `shared`, if any, is the real one for all programs.
    """

    def __init__(self, root: bytes, shared: bytes) -> None:
        self.root, self._shared = root, shared
        self._taken = {os.path.dirname(root)}
        self._merged: set[bytes] = set()
        self._listed: set[bytes] = set()
        os.makedirs(root + os.path.dirname(root))

    @property
    def has_changes(self) -> bool:
        return bool(self._merged)

    def place_of(self, path: bytes) -> bytes:
        has_twin = path in self._merged or self._is_taken(path)
        return self.root + path if has_twin and not self.is_shared(path) else path

    def path_of(self, place: bytes) -> bytes:
        return (place.removeprefix(self.root) or b"/") if self.is_private(place) else place

    def is_private(self, place: bytes) -> bool:
        return place == self.root or place.startswith(self.root + b"/")

    def is_shared(self, path: bytes) -> bool:
        return bool(self._shared) and (path + b"/").startswith(self._shared + b"/")

    def _is_taken(self, path: bytes) -> bool:
        while path and path not in self._taken:
            path = path.rpartition(b"/")[0]
        return bool(path)

    def mode(self, path: bytes) -> int:
        """0 if nothing is there."""
        try:
            return os.lstat(self.place_of(path)).st_mode
        except FileNotFoundError:
            return 0

    def resolve(self, given: bytes, start: bytes, follows_last: bool, thread: int) -> tuple[bytes, bool]:
        """The path that `given` leads to from the place `start`, and whether the kernel would get there by itself."""
        path, is_real = self.path_of(start).rstrip(b"/"), not self.is_private(start)
        names, links = _names(given), 0
        while names:
            name = names.pop()
            path = path.rpartition(b"/")[0] if name == b".." else path + b"/" + name
            if path == self.root:  # /proc tells a program the places of its files
                path, is_real = b"", False
            is_real = is_real and not self._is_taken(path)
            mode = self.mode(path or b"/")
            if stat.S_ISLNK(mode) and (names or follows_last):
                if (links := links + 1) > _MAX_LINKS:
                    raise failure(errno.ELOOP)
                if (target := self._read_link(path, thread)) is not None:
                    path = b"" if target.startswith(b"/") else path.rpartition(b"/")[0]
                    names += _names(target)
                    continue
            if names and not stat.S_ISDIR(mode):
                raise failure(errno.ENOTDIR if mode else errno.ENOENT)
        return path or b"/", is_real

    def _read_link(self, path: bytes, thread: int) -> bytes | None:
        """None for a link in /proc to what has no path, such as a pipe."""
        if path in (b"/proc/self", b"/proc/thread-self"):
            return b"%d" % thread
        target = os.readlink(self.place_of(path))
        if path.startswith(b"/proc/") and (target.endswith(b" (deleted)") or (b":" in target and target[:1] != b"/")):
            return None
        return target

    def names_in(self, folder: bytes) -> list[bytes]:
        self.prepare_listing(folder)
        return os.listdir(self.place_of(folder))

    def require_writable(self, path: bytes) -> None:
        """A twin belongs to this user, and so would allow what the real one does not."""
        if not self._is_taken(path) and not os.access(path, os.W_OK):
            raise failure(errno.EROFS if os.statvfs(path).f_flag & os.ST_RDONLY else errno.EACCES)

    # These make twins. A failure of theirs is not the program's.

    def prepare_listing(self, folder: bytes) -> None:
        """Gives the twin of a merged folder an empty stand-in for each real entry, of the same name and type."""
        if folder not in self._merged or folder in self._listed or self._is_taken(folder):
            return
        with os.scandir(folder) as entries, _Copying(folder):
            for entry in entries:
                twin = self.root + entry.path
                if entry.path in self._taken or os.path.lexists(twin):
                    continue
                if entry.is_symlink():
                    os.symlink(b"stand-in", twin)
                elif entry.is_dir():
                    os.mkdir(twin)
                else:
                    os.close(os.open(twin, os.O_CREAT))
        self._listed.add(folder)

    def merge(self, folder: bytes) -> None:
        if folder in self._merged or self._is_taken(folder):
            return
        if folder != b"/":
            self.merge(os.path.dirname(folder))
        with _Copying(folder):
            os.makedirs(self.root + folder, exist_ok=True)
            os.chmod(self.root + folder, stat.S_IMODE(os.stat(folder).st_mode) | stat.S_IRWXU)
        self._merged.add(folder)

    def take(self, path: bytes, with_content: bool = True) -> None:
        """A folder is taken with all that it holds."""
        if self._is_taken(path):
            return
        self.merge(os.path.dirname(path))
        with _Copying(path):
            if stat.S_ISDIR(mode := self.mode(path)):
                self.merge(path)
                for name in os.listdir(path):
                    self.take(os.path.join(path, name))
            elif mode:
                self._copy(path, mode, with_content)
        self._taken.add(path)

    def _copy(self, path: bytes, mode: int, with_content: bool) -> None:
        twin = self.root + path
        if os.path.lexists(twin):
            os.unlink(twin)
        if stat.S_ISLNK(mode):
            os.symlink(os.readlink(path), twin)
        elif not with_content:
            os.close(os.open(twin, os.O_CREAT, stat.S_IMODE(mode) | stat.S_IWUSR))
        elif stat.S_ISREG(mode):
            import shutil  # slow to import

            shutil.copy2(os.fsdecode(path), os.fsdecode(twin))
        else:
            raise Refusal(f"it changes {os.fsdecode(path)}, which is not an ordinary file: give it one that is")


def _names(path: bytes) -> list[bytes]:
    """The last comes first."""
    return [name for name in reversed(path.split(b"/")) if name not in (b"", b".")]


def no_room(what: str, number: int) -> Refusal:
    advice = "make room, use fewer workers, or set TMPDIR to another folder"
    return Refusal(f"the temporary folder cannot hold {what} ({os.strerror(number)}): {advice}")


class _Copying:
    """Turns an OSError in its block into a Refusal."""

    def __init__(self, path: bytes) -> None:
        self._path = os.fsdecode(path)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise no_room(f"its copy of {self._path}", error.errno)
        if isinstance(error, OSError):
            raise Refusal(f"it changes {self._path}, which cannot be copied for it: {error.strerror}")
