"""The `margay` command of the wheel, which holds the installed tree."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "bin", "margay"), ["margay", *sys.argv[1:]])


if __name__ == "__main__":
    main()
