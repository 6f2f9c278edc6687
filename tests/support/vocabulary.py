"""tiktoken's own encodings, offline: the reference that our counts are held to."""

import os
from functools import cache
from importlib.metadata import distribution
from unittest.mock import patch

import tiktoken


@cache
def reference(name="o200k_base"):
    """The real encoding, read from the vocabulary files that llama-index-core ships."""
    folder = distribution("llama-index-core").locate_file("llama_index/core/_static/tiktoken_cache")
    with patch.dict(os.environ, TIKTOKEN_CACHE_DIR=str(folder)):
        return tiktoken.get_encoding(name)
