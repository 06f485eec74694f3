"""The small local model that turns a text into a vector. It runs on onnxruntime, on one core."""

import contextlib
import hashlib
import os
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from catalog_app.ranking.segments import Array
from portal.errors import PortalError
from portal.home import DEFAULT_SEARCH_MODEL, program_cache

_WEIGHTS, _TOKENIZER = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"), "tokenizer.json"
_DIGESTS = {
    _WEIGHTS[0]: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    _TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}
_MOST_TOKENS = 128
_MOST_CHARACTERS = 8 * _MOST_TOKENS
_REMEDY = "Set PORTAL_SEARCH_MODEL to a folder with model.onnx and tokenizer.json, or to none."


def _files_in(folder: Path) -> tuple[Path, Path] | None:
    weights = next((folder / each for each in _WEIGHTS if (folder / each).is_file()), None)
    return (weights, folder / _TOKENIZER) if weights and (folder / _TOKENIZER).is_file() else None


def _fetch(name: str, folder: Path) -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    hf_hub_download(name, _TOKENIZER, local_dir=folder)
    for weights in _WEIGHTS:
        with contextlib.suppress(RemoteEntryNotFoundError):
            hf_hub_download(name, weights, local_dir=folder)
            return


def files_of(name: str) -> tuple[Path, Path]:
    """Returns the weights and the tokenizer. A model on Hugging Face is fetched once."""
    is_folder = name.startswith(("/", "~", "."))
    folder = Path(name).expanduser() if is_folder else program_cache() / "models" / name.replace("/", "--")
    if not (is_folder or _files_in(folder)):
        try:
            _fetch(name, folder)
        except (
            Exception
        ) as error:  # the hub's client has errors of its own, and passes on those of the network
            raise PortalError(
                f"{name} could not be fetched ({type(error).__name__}).", remedy=_REMEDY
            ) from error
    if not (files := _files_in(folder)):
        raise PortalError(f"{name} has no model in ONNX form with its tokenizer.", remedy=_REMEDY)
    for file, digest in _DIGESTS.items() if name == DEFAULT_SEARCH_MODEL else ():
        if not (folder / file).exists() or hashlib.sha256((folder / file).read_bytes()).hexdigest() != digest:
            shutil.rmtree(folder)
            raise PortalError(
                f"{file} of {name} is not the file that was tested, and is not used.", remedy=_REMEDY
            )
    return files


class Model:
    def __init__(self, name: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        weights, tokenizer = files_of(name)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        try:
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._tokenizer: Any = Tokenizer.from_file(str(tokenizer)).compile()
            self.vector_of("table")
        except Exception as error:  # each library has errors of its own
            raise PortalError(f"{name} cannot be run ({type(error).__name__}).", remedy=_REMEDY) from error

    def _tokens(self, text: str) -> list[int]:
        ids = list(self._tokenizer.encode(text[:_MOST_CHARACTERS], padding=None, truncation=None).ids)
        return ids if len(ids) <= _MOST_TOKENS else [*ids[: _MOST_TOKENS - 1], ids[-1]]

    def vector_of(self, *texts: str) -> Array:
        """Returns a vector of length one, which lies between those of the texts."""
        total: Any = 0
        for text in texts:
            ids = np.array([self._tokens(text)])
            given = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            [states], *_ = self._session.run(
                None, {each.name: given[each.name] for each in self._session.get_inputs()}
            )
            total += (mean := states.mean(axis=0)) / np.linalg.norm(mean)
        return (total / np.linalg.norm(total)).astype(np.float32)

    def knows(self, text: str) -> bool:
        """Says whether it is made of real words. The tokenizer cuts any others into many small pieces."""
        return len(self._tokens(text)) - 2 <= 1.5 * len(re.findall(r"\w+|\S", text))
