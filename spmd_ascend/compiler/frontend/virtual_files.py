"""Has clang read a text in place of a file, which need not exist."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from host_runtime.errors import SetupError


@contextlib.contextmanager
def flags_for(contents: Mapping[str, bytes]) -> Iterator[list[str]]:
    """`contents` has the text for each path. The flags are valid until the block ends."""
    if not contents:
        yield []
        return
    with tempfile.TemporaryDirectory() as scratch:
        flags = []
        for index, (name, content) in enumerate(contents.items()):
            # The option ends its first path at a semicolon, which a link's name is sure not to have.
            link, copy = Path(scratch, f"{index}.link"), Path(scratch, f"{index}.text")
            try:
                link.symlink_to(name)
                copy.write_bytes(content)
            except OSError as error:
                raise SetupError(f"cannot write to {scratch} ({error.strerror}): TMPDIR moves it") from None
            flags += ["-Xclang", "-remap-file", "-Xclang", f"{link if ';' in name else name};{copy}"]
        yield flags
