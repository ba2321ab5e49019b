"""Recall by shared words and by meaning, from a small ONNX model on the CPU. Needs the `hybrid` extra."""

import json
import os
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, validate_call

from receipts_exp.errors import InputError
from receipts_exp.events import tell
from receipts_exp.memories.history import Pair, Turn
from receipts_exp.memories.search import best_first, fuse, pack, word_index
from receipts_exp.secrets import scrub

Vector = NDArray[np.float32]
# The input length that the MiniLM sentence models are published with.
MAX_TOKENS = 256
_EXTRA = ("huggingface_hub", "huggingface_hub.constants", "onnxruntime", "tokenizers")


class Hybrid:
    """Fuses the pairs' ranks by BM25 and by embedding, and packs the best into `tokens`.

    `model` is a name on Hugging Face or a folder. It is loaded when the first pair arrives.
    """

    @validate_call
    def __init__(
        self, *, tokens: PositiveInt, model: Annotated[str, Field(min_length=1)], any_script: bool = False
    ) -> None:
        require_extra()
        self._tokens = tokens
        self._model = model
        self._pairs: list[Pair] = []
        self._index = word_index(any_script)
        self._vectors: list[Vector] = []

    def remember(self, pair: Pair) -> None:
        self._vectors.append(load_embedder(self._model).embed(pair.text))
        self._index.add(pair.text)
        self._pairs.append(pair)

    def recall(self, question: str) -> list[Turn]:
        scores = self._index.scores(question)
        by_words = [index for index in best_first(scores) if scores[index] > 0]
        asked = load_embedder(self._model).embed(question)
        by_meaning = best_first([float(vector @ asked) for vector in self._vectors])
        ranking = best_first(fuse([by_words, by_meaning], len(self._pairs)))
        return pack([self._pairs[index] for index in ranking], self._tokens)


def require_extra() -> None:
    """Import the extra's packages with their telemetry off, or raise InputError."""
    import_extra("hybrid", _EXTRA, {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"})


class Embedder:
    """A BERT-like encoder and its tokenizer, with mean pooling."""

    def __init__(self, weights: Path, tokenizer: Path) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # cores may be shared
        self._session = onnxruntime.InferenceSession(str(weights), options, ["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._tokenizer = _tokenizer(tokenizer)

    def embed(self, text: str) -> Vector:
        """A vector of length 1 for the text's first 256 tokens."""
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        mean = states.reshape(-1, states.shape[-1]).mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), dtype=np.float32)


@cache
def load_embedder(model: str) -> Embedder:
    """The model in that folder, or of that name on Hugging Face. Loaded once per process."""
    require_extra()
    folder = Path(model).expanduser()
    try:
        if folder.is_dir() or folder.is_absolute() or model.startswith("."):
            embedder = Embedder(*_in_folder(folder))
        else:
            embedder = Embedder(_from_hub(model, "onnx/model.onnx"), _from_hub(model, "tokenizer.json"))
        embedder.embed("Does this model take text?")
    except Exception as error:  # the three libraries' errors share no narrower base
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(
            scrub(
                f"memory.model={model} cannot be loaded ({cause}).\nCheck the connection, or name a "
                "Hugging Face model or a folder that has tokenizer.json and onnx/model.onnx."
            )
        ) from error
    return embedder


def _tokenizer(path: Path) -> Any:
    """Cuts at `MAX_TOKENS` and never pads. Set in the JSON, as `tokenizers` 0.x and 1.x differ in API."""
    from tokenizers import Tokenizer

    truncation = {"max_length": MAX_TOKENS, "direction": "Right", "strategy": "LongestFirst", "stride": 0}
    described = json.loads(path.read_bytes()) | {"padding": None, "truncation": truncation}
    tokenizer = Tokenizer.from_str(json.dumps(described))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _in_folder(folder: Path) -> tuple[Path, Path]:
    weights = folder / "model.onnx" if (folder / "model.onnx").is_file() else folder / "onnx/model.onnx"
    tokenizer = folder / "tokenizer.json"
    for path in (weights, tokenizer):
        if not path.is_file():
            raise FileNotFoundError(f"{path} is missing")
    return weights, tokenizer


def _from_hub(model: str, name: str) -> Path:
    """A cached file is used without asking the hub, so later runs work offline and keep their weights."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(model, name), str):
        return Path(cached)
    tell(f"Downloading {name} of {model}")
    return Path(hf_hub_download(model, name))


def import_extra(extra: str, modules: Iterable[str], switches: Mapping[str, str]) -> None:
    """`switches` are environment variables that the modules read on import. They are set only that long."""
    before = {name: os.environ[name] for name in switches if name in os.environ}
    os.environ.update(switches)
    try:
        for module in modules:
            import_module(module)
    except ImportError as error:
        raise InputError(
            f"This memory needs {error.name}, which cannot be imported. Install its extra: "
            f"run pip install '.[{extra}]' in the project's folder."
        ) from error
    finally:
        for name in switches:
            os.environ.pop(name, None)
        os.environ.update(before)
