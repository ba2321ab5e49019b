import asyncio
import os
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from receipts_exp.errors import InputError
from receipts_exp.memories.hybrid import load_embedder, require_extra
from receipts_exp.memories.interface import Llm
from receipts_exp.page import Shown
from receipts_exp.task import Setup
from receipts_exp.tasks.beam.task import BeamSettings
from tests.tasks.beam.builders import MODEL, ROOT, memory, note_taker, write_chats, write_memory


@pytest.fixture(scope="session")
def extra():
    try:
        require_extra()
    except InputError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def model_folder(extra):
    """Where the real embedding model is cached. Only CI downloads it."""
    from huggingface_hub import try_to_load_from_cache

    if os.environ.get("CI") == "true":
        load_embedder(MODEL)
    files = [try_to_load_from_cache(MODEL, name) for name in ("tokenizer.json", "onnx/model.onnx")]
    if not all(isinstance(file, str) for file in files):
        pytest.skip(f"{MODEL} is not cached: run memory=hybrid once, or set CI=true to download it")
    return Path(files[0]).parent


@pytest.fixture
def chats(judged, endpoint):
    """The settings for two short conversations at the loopback endpoint."""
    endpoint.script = note_taker
    return [*judged, *write_chats()]


@pytest.fixture(scope="session")
def mem0_model(model_folder, tmp_path_factory):
    """The embedding model's folder, once mem0 is imported as the product imports it."""
    if os.environ.get("CI") != "true" and not find_spec("mem0"):
        pytest.skip("the mem0 extra is not installed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        memory("mem0", llm=Llm())
    return model_folder


@pytest.fixture
def solved(tmp_path, monkeypatch):
    """Given a memory's source, its results on the short conversations. A call is answered by its stand-in."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "mine")
    write_chats()

    async def ask(request, parse):
        return parse(request.stand_in)

    async def solve_all(task):
        model = SimpleNamespace(ask=ask)
        return task.spec, await asyncio.gather(*(task.solve(sample, model) for _, sample in task.samples()))

    def solve(source, **keys):
        write_memory("under_test", source)
        data = {"split": "100K", "limit": None, "limit_stimuli": None, "base_url": "http://127.0.0.1:1"}
        settings = BeamSettings(
            beam=data | {"local_path": "mine.json"},
            memory={"name": "under_test", "_target_": "under_test.Mine", **keys},
            prompt=yaml.safe_load((ROOT / "conf/prompt/beam.yaml").read_bytes()),
            retrieval_only=True,
            pass_threshold=0.5,
        )
        spec, results = asyncio.run(solve_all(settings.open(Setup(tmp_path, 10_000, 100))))
        return Shown("under_test", spec.facts, results)

    return solve
