"""What releases 1.0 (commit 6c16a05) and 1.1 (00f8236) offered is where it was, with the same arguments.

1.0 offered every public name. 1.1 added those that its docs, its config files and `task.py` name.
"""

import json
from pathlib import Path
from pkgutil import resolve_name

import pytest

from tests.released.offered import arguments


def still_takes(now, then):
    """A released argument keeps its place and its default. A new one is optional."""
    by_place = [[a.rstrip("=") for a in each if not a.startswith(("keyword ", "*"))] for each in (now, then)]
    plain_now, plain_then = ({a.removeprefix("keyword ") for a in each} for each in (now, then))
    return (
        by_place[0][: len(by_place[1])] == by_place[1]
        and all({a, f"{a}="} & plain_now for a in plain_then)
        and all(a.endswith("=") or a.startswith("*") for a in plain_now - plain_then)
    )


@pytest.mark.parametrize("release", ["1.0", "1.1"])
def test_every_released_name_is_there_with_its_arguments(release):
    released = json.loads(Path(__file__).with_name(f"{release}.json").read_text())
    now = {path: resolve_name(path) for path in released}
    changed = {
        path: (then, arguments(now[path]))
        for path, then in released.items()
        if then is not None and not still_takes(arguments(now[path]), then)
    }
    assert changed == {}


def test_the_check_sees_each_kind_of_break():
    then = ["a", "b=", "keyword c"]
    assert still_takes(["a=", "b=", "d=", "keyword c"], then)
    for now in (["b=", "a", "keyword c"], ["a", "b", "keyword c"], ["a", "b="], [*then, "keyword d"]):
        assert not still_takes(now, then)
