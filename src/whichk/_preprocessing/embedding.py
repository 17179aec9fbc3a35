"""Texts as vectors, by a sentence model in ONNX form from the Hugging Face hub or from a folder."""

import json
import logging
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from whichk._arrays import Floats, Singles
from whichk._errors import DataError, needing_extra
from whichk._progress import stage
from whichk._threads import parallel_map

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256  # as that model was trained; the rest of a text is not read
_BATCH_TOKENS = 1024  # larger batches leave the processor's cache, and are slower
_KEPT_TEXTS = 30_000  # more than the default sample, which is measured several times
_WEIGHTS, _POOLING = "onnx/model.onnx", "1_Pooling/config.json"


class Embedder:
    def __init__(self, name: str) -> None:
        with needing_extra("text", "Clustering free text"):
            import onnxruntime
            from tokenizers import Tokenizer
        folder = Path(name).expanduser()
        folder = folder if folder.is_dir() else _fetched(name)
        options = onnxruntime.SessionOptions()
        # Batches run side by side, which is quicker, and gives the same bits on any number of threads.
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        weights = folder / _WEIGHTS if (folder / _WEIGHTS).exists() else folder / "model.onnx"
        self._kept: dict[str, Singles] = {}
        self._lock = threading.Lock()
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._tokenizer.no_padding()
            self._tokenizer.enable_truncation(MOST_TOKENS)
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            pooling = json.loads((folder / _POOLING).read_text()) if (folder / _POOLING).exists() else {}
            self._takes_first = pooling.get("pooling_mode_cls_token", False)
            self.width = self._run([self._tokenizer.encode("a").ids]).shape[1]
        except Exception as error:  # both libraries raise it bare
            raise DataError(
                f"{name} is no sentence model that whichk can run ({str(error)[:200]}). It needs tokenizer.json, "
                f"and {_WEIGHTS} or model.onnx (--embedder / embedder=)."
            ) from None

    def __call__(self, texts: Sequence[str]) -> Floats:
        """A row of length 1 for each."""
        with self._lock:
            vectors = {text: self._kept[text] for text in texts if text in self._kept}
        # Texts of one length need no padding, which would waste time and make a vector depend on its company.
        by_length = defaultdict(list)
        for text in set(texts) - set(vectors):
            tokens = self._tokenizer.encode(text[: 20 * MOST_TOKENS]).ids
            by_length[len(tokens)].append((text, tokens))
        batches = [
            alike[start : start + size]
            for length, alike in sorted(by_length.items(), reverse=True)
            for size in [max(1, _BATCH_TOKENS // max(length, 1))]
            for start in range(0, len(alike), size)
        ]
        with stage("Embedding the texts", sum(map(len, batches))) as advance:

            def run(batch: list[tuple[str, list[int]]]) -> None:
                own, tokens = zip(*batch, strict=True)
                vectors.update(zip(own, self._run(tokens), strict=True))
                advance(len(batch))

            parallel_map(run, batches)
        with self._lock:
            self._kept = vectors | (self._kept if len(self._kept) + len(vectors) <= 2 * _KEPT_TEXTS else {})
        return np.array([vectors[text] for text in texts], float).reshape(-1, self.width)

    def _run(self, tokens: Sequence[list[int]]) -> Singles:
        ids = np.array(tokens, np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(
            None, {each.name: known[each.name] for each in self._session.get_inputs()}
        )[0]
        pooled = states if states.ndim == 2 else states[:, 0] if self._takes_first else states.mean(axis=1)
        vectors: Singles = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
        return vectors


@lru_cache(maxsize=1)
def embedder(name: str) -> Embedder:
    return Embedder(name)


def _fetched(name: str) -> Path:
    """The model's folder in the hub's cache. Once it is there, nothing is asked of the network."""
    with needing_extra("text", "Clustering free text"):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    try:
        if not isinstance(weights := try_to_load_from_cache(name, _WEIGHTS), str):
            size = " (90 MB)" * (name == DEFAULT_MODEL)
            logging.getLogger("whichk").warning(
                "Downloading the sentence model %s%s from the Hugging Face hub, once. Your texts stay here.",
                name,
                size,
            )
            hf_hub_download(name, "tokenizer.json")
            with suppress(OSError):  # without it, tokens are averaged
                hf_hub_download(name, _POOLING)
            weights = hf_hub_download(name, _WEIGHTS)
    except (OSError, ValueError) as error:
        raise DataError(
            f"The sentence model {name!r} is no folder, and could not be downloaded ({type(error).__name__}). "
            f"Check the network, and that the model has {_WEIGHTS}; or give a folder that holds it "
            "(--embedder / embedder=)."
        ) from None
    return Path(weights).parents[1]
