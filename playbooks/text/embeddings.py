"""Sentence embeddings, computed on this machine."""

import os
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

Vector = NDArray[np.float32]

MAX_TOKENS = 256
_loading = threading.Lock()


def model_name() -> str:
    return str(settings.FILMROOM_EMBEDDING_MODEL)


def load() -> tuple[Any, Any]:
    """The tokenizer and the model, downloaded on first use."""
    with _loading:
        return _load(model_name())


def unload() -> None:
    _load.cache_clear()


def embed(text: str) -> Vector:
    """A unit vector. Texts go one at a time: padding a batch costs more than it saves on one thread."""
    return _embed(model_name(), text[: MAX_TOKENS * 12])


def embed_all(texts: Sequence[str]) -> Vector:
    return np.array([embed(text) for text in texts], dtype=np.float32)


@lru_cache(maxsize=2048)
def _embed(_model: str, text: str) -> Vector:
    tokenizer, session = load()
    ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    states = session.run(None, {needed.name: feed[needed.name] for needed in session.get_inputs()})[0]
    mean = states[0].mean(axis=0)
    vector: Vector = (mean / np.linalg.norm(mean)).astype(np.float32)
    vector.flags.writeable = False  # Callers share it through the cache.
    return vector


@cache
def _load(name: str) -> tuple[Any, Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read at import.
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(_fetch(name, "tokenizer.json"))
    tokenizer.padding = None
    tokenizer.truncation = Truncation(MAX_TOKENS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return tokenizer.compile(), onnxruntime.InferenceSession(_fetch(name, "onnx/model.onnx"), options)


def _fetch(name: str, file: str) -> str:
    if Path(name).is_dir():
        return str(Path(name, file))
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # A cached copy is never refreshed: new weights would not match the stored vectors.
    cached = try_to_load_from_cache(name, file)
    return cached if isinstance(cached, str) else hf_hub_download(name, file)
