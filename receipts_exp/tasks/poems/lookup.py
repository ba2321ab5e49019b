"""Lines that an export left out, looked up by their IDs where the Conversation is one of ours."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from receipts_exp.conversation.gallery import PUBLISHED_SNIPPETS, Gallery, gallery_files
from receipts_exp.conversation.sample import Sample
from receipts_exp.errors import InputError
from receipts_exp.settings import data_folder
from receipts_exp.task import Result, Setup
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.settings import load_material

NOT_AT_HAND = "gallery_missing"
HOW_TO_GET = (
    "These Lines are in the Gallery, which is not at hand. `receipts plan condition=random` downloads it, "
    "for free. If you have it, set RECEIPTS_DATA to the folder that holds gallery/."
)


def with_lines(data: str, facts: Mapping[str, Any], poem: Result) -> Result:
    lines = poem.detail.get("lines", ())
    if all(line["text"] is not None for line in lines):
        return poem
    is_gallery, folder = facts["snippets"] == PUBLISHED_SNIPPETS, data_folder(os.environ.get("RECEIPTS_DATA"))
    is_at_hand = not is_gallery or all(path.exists() for path in gallery_files(folder))
    if (whole := _conversation(is_gallery, folder) if is_at_hand else None) is None:
        return replace(poem, detail={**poem.detail, NOT_AT_HAND: True})
    cited = [each for line in lines for each in (line, *line["callbacks"])]
    # IDs count from the start of what was shown, which is the whole Conversation or its end.
    for start in (0, len(whole.snippets) - facts["snippets_read"]) if whole.digest == data else ():
        places = {each["snippet_id"]: start + int(each["snippet_id"][1:]) for each in cited}
        found = {
            id: whole.snippets[place] for id, place in places.items() if 0 <= place < len(whole.snippets)
        }
        if all(
            (x := found.get(each["snippet_id"])) and x.message.ordinal == each["message_ordinal"]
            for each in cited
        ):
            texts = {id: {"text": snippet.text} for id, snippet in found.items()}
            filled = [
                {
                    **line,
                    **texts[line["snippet_id"]],
                    "callbacks": [x | texts[x["snippet_id"]] for x in line["callbacks"]],
                }
                for line in lines
            ]
            return replace(poem, detail={**poem.detail, "lines": filled})
    return poem


@cache
def _conversation(is_gallery: bool, folder: Path) -> Excerpt | None:
    roles = {"giver": None, "recipient": None}
    try:
        return load_material(
            Gallery(url="", **roles) if is_gallery else Sample(**roles), Setup(folder, 0, 0)
        ).whole
    except InputError:  # damaged files, which the command that gets the Gallery names
        return None
