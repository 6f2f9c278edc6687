"""A ready `rank` that matches by meaning as well as by words. It needs the `embeddings` extra."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from assembler.caches import Cache, estimate_bytes
from assembler.errors import AssemblerError
from assembler.select.ranking import lexical_rank

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.floating]

__all__ = ["HybridRanker"]

_MOST_TOKENS = 128  # of each text; the lexical ranking reads the rest
_MOST_CHARACTERS = 4000  # which spares the tokenizer what would be cut anyway
_FUSION_OFFSET = 5  # reciprocal rank fusion's k, which is small because only the first few places are used
_LEAST_COSINE = 0.25  # under this, even the nearest text is about something else
_FEEDBACK_TEXTS = 3
_FEEDBACK_WEIGHT = 0.5

_embeddings: Cache[Floats] = Cache()


@dataclass(frozen=True)
class HybridRanker:
    """Fuses the lexical ranking with that of an embedding model, which runs in this process.

    `model` is a folder, or a name on the Hugging Face Hub, that holds `tokenizer.json` and `onnx/model.onnx`.
    """

    model: str | Path = "Xenova/all-MiniLM-L6-v2"

    def __post_init__(self) -> None:
        # A missing extra or model is reported here, and not in the middle of a conversation.
        _encoder(self.model)

    def __call__(self, query: str, texts: Sequence[str]) -> list[float]:
        """A score for each text, of which a higher one is more relevant to the query."""
        import numpy as np

        if not texts or not query.strip():
            return [0.0] * len(texts)
        by_words = np.array(lexical_rank(query, texts))
        by_meaning = self._similarities(query, texts)
        # A text that is unlike the query has no place in a ranking, so a query may match nothing at all.
        fused = _reciprocal_ranks(by_words) * (by_words > 0) + _reciprocal_ranks(by_meaning) * (by_meaning > 0)
        return [float(score) for score in fused]

    def _similarities(self, query: str, texts: Sequence[str]) -> Floats:
        import numpy as np

        encoder = _encoder(self.model)
        vectors = np.array([encoder.embed(text) for text in texts])
        target = encoder.embed(query)
        cosines = np.vecdot(vectors, target)
        if cosines.max() < _LEAST_COSINE:
            return np.zeros(len(texts))
        # Rocchio's feedback moves the query towards its best matches, which brings in the texts that go with them.
        nearest = np.argsort(-cosines, kind="stable")[:_FEEDBACK_TEXTS]
        target = target + _FEEDBACK_WEIGHT * vectors[nearest].mean(axis=0)
        return np.asarray(np.vecdot(vectors, target))


def _reciprocal_ranks(scores: Floats) -> Floats:
    """What each score's place is worth. Equal scores share a place."""
    import numpy as np

    places = 1 + np.searchsorted(np.sort(-scores), -scores)
    return 1 / (_FUSION_OFFSET + places)


class _Encoder:
    """A sentence embedding model whose tokens' vectors are averaged."""

    def __init__(self, model: str | Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        self._tokenizer = Tokenizer.from_file(_model_file(model, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        weights = _model_file(model, "onnx/model.onnx")
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        # The cache's keys hold this in place of the encoder, so that they do not keep its weights alive.
        self._key = object()

    def embed(self, text: str) -> Floats:
        """A text's unit vector. Each text is run alone, since a batch would make its vector depend on the others."""
        import numpy as np

        text = text[:_MOST_CHARACTERS]
        vector = _embeddings.get((self._key, text))
        if vector is None:
            # The tokenizer refuses a lone surrogate.
            tokens = self._tokenizer.encode(text.encode(errors="replace").decode())
            rows = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
            inputs = {each.name: np.array([rows[each.name]], dtype=np.int64) for each in self._session.get_inputs()}
            token_vectors = self._session.run(None, inputs)[0][0]
            mean = token_vectors.mean(axis=0)
            vector = mean / np.linalg.norm(mean)
            _embeddings.put((self._key, text), vector, estimate_bytes(text, vector.tobytes(), objects=1))
        return vector


@lru_cache(maxsize=4)
def _encoder(model: str | Path) -> _Encoder:
    # Both libraries read these when they are imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        return _Encoder(model)
    except ImportError as error:
        raise AssemblerError("`HybridRanker` needs an extra: pip install 'context-assembler[embeddings]'.") from error
    except Exception as error:  # The tokenizer and the runtime raise errors that have no narrower base.
        raise AssemblerError(
            f"The embedding model {str(model)!r} could not be loaded. Give a folder, or a name on the Hugging Face "
            f"Hub, that holds `tokenizer.json` and `onnx/model.onnx`. The cause: {error}"
        ) from error


def _model_file(model: str | Path, name: str) -> str:
    from huggingface_hub import hf_hub_download

    folder = Path(model).expanduser()
    if isinstance(model, str) and not folder.is_dir():
        return hf_hub_download(model, name)
    return str((folder / name).resolve(strict=True))
