"""Measure speed, memory and scale. Exits 1 if a target is missed, and 2 if a figure cannot be trusted."""

import argparse
import sys
import time
from importlib import import_module

from benchmarks.measure import Unmeasured
from benchmarks.tables import Table, Target, machine, markdown, verdicts

PARTS = (
    "peers",
    "mirror",
    "replay",
    "cache",
    "scale",
    "resume",
    "month",
    "chats",
    "beam",
    "qa",
    "verdicts",
    "ladder",
)


def run_part(name: str, rounds: int | None) -> list[Target]:
    """Print a part's tables as they come, and then its targets."""
    part = import_module(f"benchmarks.{name}")
    rounds = rounds or part.ROUNDS
    about = (part.__doc__ or "").partition("\n")[0]
    print(f"## {name}\n\n{about} Rounds averaged: {rounds}.\n", flush=True)
    start, targets = time.monotonic(), []
    for found in part.run(rounds):
        if isinstance(found, Table):
            print(markdown(found), flush=True)
        else:
            targets.append(found)
    print(markdown(verdicts(targets)), flush=True)
    print(f"{name} took {time.monotonic() - start:.0f} s.", file=sys.stderr)
    return targets


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(PARTS)} (default: all)")
    parser.add_argument("--rounds", type=int, help="how many measurements to average (default: by part)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(PARTS)}")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    print(f"{machine()}\n", flush=True)
    try:
        targets = [target for name in arguments.names or PARTS for target in run_part(name, arguments.rounds)]
    except Unmeasured as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    met = sum(target.met for target in targets)
    print(f"{met} of {len(targets)} targets are met.")
    return 0 if met == len(targets) else 1


if __name__ == "__main__":
    sys.exit(main())
