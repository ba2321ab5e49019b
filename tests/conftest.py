import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The real inputs: the Gallery, the published traces, BEAM conversations and chat exports."""
    folder = Path(os.environ.get("RECEIPTS_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        lacking = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        lacking("the real test data is not here; RECEIPTS_TEST_DATA names its folder")
    return folder.resolve()
