"""The system calls of x86-64 Linux that reach files, by number, and what each does with its arguments."""

from __future__ import annotations

LOOK, OPEN, CHANGE, RESIZE, CREATE, UNLINK, RMDIR, MOVE, REPLACE = range(9)
"""CHANGE is of a file's attributes. MOVE and REPLACE are the two sides of a rename."""

AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH = 0x100, 0x200, 0x400, 0x1000


class PathArgument:
    """`path`, `folder` and `flags` are positions among the arguments. A flag may reverse `follows`, of links."""

    def __init__(
        self, use: int, path: int, folder: int | None = None, flags: int | None = None, follows: bool = True
    ) -> None:
        self.use, self.path, self.folder, self.flags = use, path, folder, flags
        self.follows = follows and use in (LOOK, OPEN, CHANGE, RESIZE)


def _plain(use: int, follows: bool = True) -> list[PathArgument]:
    return [PathArgument(use, 0, follows=follows)]


def _at(use: int, flags: int | None = None, follows: bool = True) -> list[PathArgument]:
    return [PathArgument(use, 1, 0, flags, follows)]


WITH_PATHS = {
    2: [PathArgument(OPEN, 0, flags=1)],  # open
    4: _plain(LOOK),  # stat
    6: _plain(LOOK, follows=False),  # lstat
    21: _plain(LOOK),  # access
    59: _plain(LOOK),  # execve
    76: _plain(RESIZE),  # truncate
    80: _plain(LOOK),  # chdir
    82: [*_plain(MOVE), PathArgument(REPLACE, 1)],  # rename
    83: _plain(CREATE),  # mkdir
    84: _plain(RMDIR),  # rmdir
    85: _plain(OPEN),  # creat
    86: [*_plain(CHANGE, follows=False), PathArgument(CREATE, 1)],  # link
    87: _plain(UNLINK),  # unlink
    88: [PathArgument(CREATE, 1)],  # symlink
    89: _plain(LOOK, follows=False),  # readlink
    90: _plain(CHANGE),  # chmod
    92: _plain(CHANGE),  # chown
    94: _plain(CHANGE, follows=False),  # lchown
    132: _plain(CHANGE),  # utime
    133: _plain(CREATE),  # mknod
    137: _plain(LOOK),  # statfs
    188: _plain(CHANGE),  # setxattr
    189: _plain(CHANGE, follows=False),  # lsetxattr
    191: _plain(LOOK),  # getxattr
    192: _plain(LOOK, follows=False),  # lgetxattr
    194: _plain(LOOK),  # listxattr
    195: _plain(LOOK, follows=False),  # llistxattr
    197: _plain(CHANGE),  # removexattr
    198: _plain(CHANGE, follows=False),  # lremovexattr
    235: _plain(CHANGE),  # utimes
    254: [PathArgument(LOOK, 1)],  # inotify_add_watch
    257: _at(OPEN, flags=2),  # openat
    258: _at(CREATE),  # mkdirat
    259: _at(CREATE),  # mknodat
    260: _at(CHANGE, flags=4),  # fchownat
    261: _at(CHANGE),  # futimesat
    262: _at(LOOK, flags=3),  # newfstatat
    263: _at(UNLINK, flags=2),  # unlinkat
    264: [*_at(MOVE), PathArgument(REPLACE, 3, 2)],  # renameat
    265: [*_at(CHANGE, flags=4, follows=False), PathArgument(CREATE, 3, 2)],  # linkat
    266: [PathArgument(CREATE, 2, 1)],  # symlinkat
    267: _at(LOOK, follows=False),  # readlinkat
    268: _at(CHANGE),  # fchmodat
    269: _at(LOOK),  # faccessat
    280: _at(CHANGE, flags=3),  # utimensat
    316: [*_at(MOVE), PathArgument(REPLACE, 3, 2)],  # renameat2
    322: _at(LOOK, flags=4),  # execveat
    332: _at(LOOK, flags=2),  # statx
    439: _at(LOOK, flags=3),  # faccessat2
    452: _at(CHANGE, flags=3),  # fchmodat2
}

BY_DESCRIPTOR = {91: 90, 93: 92, 190: 188, 199: 197}
"""fchmod, fchown, fsetxattr and fremovexattr work on a file that is open only for reading. These are their forms
that take a path."""

WRITES = {1: 0, 18: 0, 20: 0, 40: 0, 77: 0, 275: 2, 285: 0, 296: 0, 326: 2, 328: 0}
"""Those that can meet a full disk, and the position of the descriptor that they write to: write, pwrite64, writev,
sendfile, ftruncate, splice, fallocate, pwritev, copy_file_range and pwritev2."""

REFUSED = {101: "ptrace", 155: "pivot_root", 161: "chroot", 165: "mount", 304: "open_by_handle_at", 308: "setns"}

HIDDEN = (425, 428, 430, 433, 437)
"""io_uring_setup, open_tree, fsopen, fspick and openat2. They, and all after NEWEST, fail as on an older kernel."""

NEWEST = 452
BIND, CLONE, FORK, VFORK, GETCWD, CLONE3 = 49, 56, 57, 58, 79, 435
