import gc
import os
import pickle
import sys
import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import settings

from receipts_exp.config import composer
from receipts_exp.config.overrides import key_of
from receipts_exp.llm import named_model
from receipts_exp.tasks.poems import settings as poem_settings
from tests.support.commands import ROOT, TOKEN, Receipts, closed_port
from tests.support.endpoint import Endpoint
from tests.support.judge import agent_and_judge
from tests.support.vaults import reader

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the processes that tests start
gc.set_threshold(50_000)  # as the command does

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def compose_each_config_once():
    """Hydra takes most of a short command's time.

    The built-in files are merged once for each set of choices."""
    load, loaded, parser = composer.Composer._config, {}, OverridesParser.create()

    def load_once(self, overrides):
        sources = [
            source.path for source in self.hydra.config_loader.get_sources() if source.scheme() == "file"
        ]
        if sources != [str(ROOT / "conf")]:
            return load(self, overrides)
        choices = tuple(x for x in overrides if "hydra" in key_of(x) or self.options(key_of(x)))
        try:
            if (self.name, choices) not in loaded:
                loaded[self.name, choices] = pickle.dumps(load(self, choices))
            config = pickle.loads(loaded[self.name, choices])
            values = parser.parse_overrides([x for x in overrides if x not in choices])
            self.hydra.config_loader._apply_overrides_to_config(values, config)
        except Exception:  # a mistake gets Hydra's own words
            return load(self, overrides)
        return config

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(composer.Composer, "_config", load_once)
        yield


@pytest.fixture(scope="session", autouse=True)
def cut_each_conversation_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(poem_settings, "cut_snippets", lru_cache(maxsize=4)(poem_settings.cut_snippets))
        yield


@pytest.fixture(scope="session", autouse=True)
def spare_the_disk_and_the_collector():
    """No test here can lose power, and what was imported is never garbage."""
    gc.freeze()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: None)
        yield


@pytest.fixture(scope="session", autouse=True)
def look_up_prices_on_one_day():
    """Listed prices change on set dates."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(named_model, "_now", lambda: datetime(2026, 12, 15, tzinfo=UTC))
        yield


@pytest.fixture(autouse=True)
def stay_within_one_month():
    """The month's spend starts again at midnight, so no test begins in a month's last two minutes."""
    while (datetime.now(UTC) + timedelta(minutes=2)).month != datetime.now(UTC).month:
        time.sleep(1)


@pytest.fixture(scope="session")
def shared_data():
    """The real inputs: the Gallery, the published traces, BEAM conversations and chat exports."""
    folder = Path(os.environ.get("RECEIPTS_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        lacking = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        lacking("the real test data is not here; RECEIPTS_TEST_DATA names its folder")
    return folder.resolve()


@pytest.fixture
def endpoint():
    server = Endpoint()
    yield server
    server.close()


@pytest.fixture
def other(endpoint):
    """A second endpoint."""
    server = Endpoint()
    yield server
    server.close()


@pytest.fixture
def receipts(tmp_path, monkeypatch, capsys):
    """The command, in an empty folder, with no token, no data and no way to the real addresses."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    keys = (f"{provider}_API_KEY" for provider in ("OPENAI", "OPENROUTER", "ANTHROPIC", "GEMINI"))
    for name in (
        "HF_TOKEN",
        "HF_TOKEN_PATH",
        "HUGGING_FACE_HUB_TOKEN",
        *keys,
        "MLFLOW_TRACKING_URI",
        "RECEIPTS_MONTHLY_CAP",
    ):
        monkeypatch.delenv(name, raising=False)
    for name in [name for name in os.environ if name.startswith("RECEIPTS_VALUE_")]:
        del os.environ[name]
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no-hub"))
    monkeypatch.setenv("RECEIPTS_DATA", str(tmp_path / "data"))
    nowhere = f"http://127.0.0.1:{closed_port()}"
    monkeypatch.setenv("HF_ENDPOINT", nowhere)
    for name in ("HTTPS_PROXY", "https_proxy"):  # every default address is https
        monkeypatch.setenv(name, nowhere)
    command = Receipts(capsys)
    yield command
    for process in command.started:
        process.kill()
        process.communicate()


@pytest.fixture
def with_data(receipts, shared_data, monkeypatch):
    monkeypatch.setenv("RECEIPTS_DATA", str(shared_data))
    return shared_data


@pytest.fixture
def paid(receipts, endpoint, monkeypatch):
    """The settings for Poems from the sample chat at the loopback endpoint."""
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    return [
        "conversation=sample",
        f"model.base_url={endpoint.url}",
        "retry.waits=[0,0]",
        "tracking.enabled=false",
    ]


@pytest.fixture
def judged(receipts, endpoint, monkeypatch):
    """The settings for BEAM's agent and judge at the loopback endpoint. That judge passes everything."""
    monkeypatch.setenv("OPENAI_API_KEY", TOKEN)
    endpoint.script = agent_and_judge
    urls = f"model.base_url={endpoint.url}", f"judge.base_url={endpoint.url}"
    return [*urls, "retry.waits=[0,0]", "judge_controls=false"]


@pytest.fixture
def qa(judged, endpoint):
    """The settings for questions about `write_reports`' documents, at the loopback endpoint."""
    endpoint.script = reader
    return [*judged[:-1], "qa.documents=reports/", "qa.questions=questions.csv"]
