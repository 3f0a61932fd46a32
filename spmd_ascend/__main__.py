import signal
import sys


def main() -> int:
    # Until the command line has anything to clean up, Ctrl-C simply ends it, with no traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from spmd_ascend import cli

    return cli.main(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
