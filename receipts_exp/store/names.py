"""The one name by which a group is shown: what sets it apart from the others of its run."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from receipts_exp.fingerprint import fingerprint
from receipts_exp.store.records import Group

_LONGEST_SETTING = 30


def setting(value: object) -> str:
    """A setting's value, as the user would type it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def short_setting(value: object) -> str:
    """As it would be typed, or a short hash of a long list or mapping."""
    text = setting(value)
    return text if isinstance(value, str) or len(text) <= _LONGEST_SETTING else fingerprint({"": value})[:6]


def swept(groups: Iterable[Group]) -> list[str]:
    """The settings that have more than one value among the groups that use them."""
    values = defaultdict(set)
    for group in groups:
        for key, value in group.settings.items():
            values[key].add(repr(value))
    return [key for key, seen in values.items() if len(seen) > 1]


def short_names(groups: Sequence[Group]) -> dict[str, str]:
    """By id. A group goes by its label if the user chose that, or if its settings do not set it apart."""
    keys, one_head = swept(groups), len({group.head for group in groups}) == 1

    def name(group: Group) -> str:
        if group.label.split(" ")[0] != group.head:
            return group.label
        own = [f"{key}={short_setting(value)}" for key, value in group.settings.items() if key in keys]
        return " ".join(own if one_head and own else [group.head, *own])

    names = {group.id: name(group) for group in groups}
    taken = Counter(names.values())
    return {group.id: names[group.id] if taken[names[group.id]] == 1 else group.label for group in groups}
