import gc
import os
import signal
import sys

from spmd_ascend import shadowing


def main() -> int:
    # Until the command line has anything to clean up, Ctrl-C simply ends it, with no traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    shadowing.check()
    from host_runtime import limits

    limits.fill_standard_descriptors()
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115, PTH123
    from spmd_ascend.cli.main import main as run_command

    gc.freeze()  # what is imported stays, so no collection need look at it, not even the last one
    try:
        return run_command(sys.argv[1:])
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:  # or Python would try again as it exits, and then change the status
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


if __name__ == "__main__":
    sys.exit(main())
