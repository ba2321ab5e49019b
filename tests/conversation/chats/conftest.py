import json

import pytest

from receipts_exp.conversation.chats import read_chat


@pytest.fixture
def read(tmp_path):
    """Read bytes, text or a JSON value as an export whose name says nothing of its format."""

    def read(content, **options):
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1)
        path = tmp_path / "export"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_chat(path, **options)

    return read
