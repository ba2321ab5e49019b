"""`meter.py FILE COMMAND…` runs a command, and writes its CPU seconds, wall seconds and peak bytes to FILE.

A process starts with its parent's peak memory as its own. So the parent is this small script, and not the
harness, which may have loaded pandas.
"""

import os
import signal
import sys
import time

LONGEST = 900
"""Seconds after which a command is killed."""


def main(file: str, *command: str) -> int:
    start = time.perf_counter()
    child = os.posix_spawn(command[0], command, os.environ)
    for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os.kill(child, signal.SIGKILL))
    signal.alarm(LONGEST)
    _, status, usage = os.wait4(child, 0)
    wall = time.perf_counter() - start
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(file, "w") as out:
        print(usage.ru_utime + usage.ru_stime, wall, peak, file=out)
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
