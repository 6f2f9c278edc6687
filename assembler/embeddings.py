"""A ready `rank` that matches by meaning as well as by words. It needs the `embeddings` extra."""

from __future__ import annotations

import hashlib
import os
import sys
from collections import defaultdict
from collections.abc import Iterator, MutableMapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from assembler.caches import Cache, cached_property, estimate_bytes
from assembler.errors import AssemblerError
from assembler.select.ranking import Index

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

_SHORTLIST = 48  # texts that the model reads for a query, of which words choose at most half
_BATCH_TOKENS = 512  # a larger batch is no faster on a CPU
_INDEX_BYTES = 8  # for each character of the texts
_TOKEN_BYTES = 40
_PROGRESS_DELAY = 2  # seconds

T = TypeVar("T")
_Tokens = tuple[int, ...]

_embeddings: Cache[Floats] = Cache()
_corpora: Cache[_Corpus] = Cache()


@dataclass(frozen=True)
class HybridRanker:
    """Fuses the lexical ranking with that of an embedding model, which runs in this process.

    `model` is a folder, or a name on the Hugging Face Hub, that holds `tokenizer.json` and `onnx/model.onnx`.
    `vectors` is a mapping in which workers share the vectors of texts. A query's vector is never put there.
    """

    model: str | Path = "Xenova/all-MiniLM-L6-v2"
    vectors: MutableMapping[str, bytes] | None = field(default=None, kw_only=True, repr=False, hash=False)

    def __post_init__(self) -> None:
        # A missing extra or model is reported here, and not in the middle of a conversation.
        _encoder(self.model)

    def __call__(self, query: str, texts: Sequence[str]) -> list[float]:
        """A score for each text, of which a higher one is more relevant to the query."""
        import numpy as np

        if not texts or not query.strip():
            return [0.0] * len(texts)
        encoder = _encoder(self.model)
        corpus = _corpus(encoder, texts)
        by_words = np.array(corpus.index.scores(query))
        question = encoder.tokens(query)
        places = corpus.shortlist(encoder, question, by_words)
        vectors = encoder.embed([corpus.rows[place] for place in places], self.vectors)
        by_meaning = np.zeros(len(texts))
        by_meaning[places] = _similarities(encoder.embed([question])[0], vectors)
        # A text that is unlike the query has no place in a ranking, so a query may match nothing at all.
        fused = _reciprocal_ranks(by_words) * (by_words > 0) + _reciprocal_ranks(by_meaning) * (by_meaning > 0)
        return [float(score) for score in fused]


class _Corpus:
    """What is known of some texts before any query."""

    def __init__(self, encoder: _Encoder, texts: Sequence[str]) -> None:
        self.index = Index(texts)
        self.rows = [encoder.tokens(text) for text in _progress(texts)]
        self.size = estimate_bytes(*texts) + _INDEX_BYTES * sum(map(len, texts))
        self.size += _TOKEN_BYTES * sum(map(len, self.rows))
        if len(texts) > _SHORTLIST:
            sketches = encoder.sketch(self.rows)
            # What all the texts have in common tells none of them apart.
            self._centre = sketches.mean(axis=0)
            self._sketches = _unit(sketches - self._centre)
            self.size += sketches.nbytes

    def shortlist(self, encoder: _Encoder, question: _Tokens, by_words: Floats) -> list[int]:
        """The places of the texts that are worth the model's time. Sketches find those that share no word."""
        import numpy as np

        if len(self.rows) <= _SHORTLIST:
            return list(range(len(self.rows)))
        by_sketch = np.vecdot(self._sketches, encoder.sketch([question])[0] - self._centre)
        matched = [place for place in np.argsort(-by_words, kind="stable")[: _SHORTLIST // 2] if by_words[place] > 0]
        places = dict.fromkeys([*matched, *np.argsort(-by_sketch, kind="stable")[:_SHORTLIST]])
        return sorted(list(places)[:_SHORTLIST])


def _corpus(encoder: _Encoder, texts: Sequence[str]) -> _Corpus:
    key = encoder.key, tuple(texts)
    corpus = _corpora.get(key)
    if corpus is None:
        corpus = _Corpus(encoder, texts)
        _corpora.put(key, corpus, corpus.size)
    return corpus


def _similarities(target: Floats, vectors: Floats) -> Floats:
    import numpy as np

    cosines = np.vecdot(vectors, target)
    if cosines.max() < _LEAST_COSINE:
        return np.zeros(len(vectors))
    # Rocchio's feedback moves the query towards its best matches, which brings in the texts that go with them.
    nearest = np.argsort(-cosines, kind="stable")[:_FEEDBACK_TEXTS]
    target = target + _FEEDBACK_WEIGHT * vectors[nearest].mean(axis=0)
    return np.asarray(np.vecdot(vectors, target))


def _unit(vectors: Floats) -> Floats:
    import numpy as np

    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))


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
        self._weights = _model_file(model, "onnx/model.onnx")
        self._session = onnxruntime.InferenceSession(self._weights, options, providers=["CPUExecutionProvider"])
        # The cache's keys hold this in place of the encoder, so that they do not keep its weights alive.
        self.key = object()

    def tokens(self, text: str) -> _Tokens:
        """What the model reads of a text, between the tokens that open and close it."""
        # The tokenizer refuses a lone surrogate.
        return tuple(self._tokenizer.encode(text[:_MOST_CHARACTERS].encode(errors="replace").decode()).ids)

    def sketch(self, rows: Sequence[_Tokens]) -> Floats:
        """A rough vector for each row: the mean of its tokens' own vectors. The model reads each token only once."""
        import numpy as np

        vocabulary = sorted(set(chain.from_iterable(rows)))
        opening, closing = self.tokens("")
        table = self.embed([(opening, token, closing) for token in vocabulary])
        return np.array([table[np.searchsorted(vocabulary, list(set(row)))].mean(axis=0) for row in rows])

    def embed(self, rows: Sequence[_Tokens], shared: MutableMapping[str, bytes] | None = None) -> Floats:
        """Each row's unit vector, from this process's cache, or else the shared mapping, or else the model."""
        import numpy as np

        vectors = {}
        missing = []
        for row in dict.fromkeys(rows):
            vector = _embeddings.get((self.key, row))
            if vector is None and shared is not None and (stored := shared.get(self._shared_key(row))):
                vector = self._remember(row, np.frombuffer(stored, dtype="<f4"))
            if vector is None:
                missing.append(row)
            else:
                vectors[row] = vector
        for batch in _progress(list(_batches(missing))):
            for row, vector in zip(batch, self._run(batch), strict=True):
                vectors[row] = self._remember(row, vector.astype("<f4"))
                if shared is not None:
                    shared[self._shared_key(row)] = vectors[row].tobytes()
        return np.array([vectors[row] for row in rows])

    def _run(self, batch: Sequence[_Tokens]) -> Floats:
        import numpy as np

        ids = np.array(batch, dtype=np.int64)
        arrays = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        inputs = {each.name: arrays[each.name] for each in self._session.get_inputs()}
        return _unit(self._session.run(None, inputs)[0].mean(axis=1))

    def _remember(self, row: _Tokens, vector: Floats) -> Floats:
        size = vector.nbytes + _TOKEN_BYTES * len(row) + estimate_bytes(objects=1)
        return _embeddings.put((self.key, row), vector, size)

    def _shared_key(self, row: _Tokens) -> str:
        """It covers all that a vector is made from, so models may share a mapping, even under one name."""
        return hashlib.sha256(f"{self._weights_digest} {row}".encode()).hexdigest()

    @cached_property
    def _weights_digest(self) -> str:
        with Path(self._weights).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def _batches(rows: Sequence[_Tokens]) -> Iterator[list[_Tokens]]:
    """Rows of one length go together, since padding would cost time and make a vector depend on its batch."""
    by_length = defaultdict(list)
    for row in rows:
        by_length[len(row)].append(row)
    for length, alike in by_length.items():
        size = _BATCH_TOKENS // length
        for start in range(0, len(alike), size):
            yield alike[start : start + size]


def _progress(work: Sequence[T]) -> Iterator[T]:
    """Shows a bar once the wait is long, and only if standard error is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield from work
        return
    from tqdm import tqdm

    yield from tqdm(work, desc="Embedding", delay=_PROGRESS_DELAY, leave=False)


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
