"""Two retrievers over one shop's articles. Each gives every hit with its own score, and the spec chooses among them."""

import re
import sqlite3

from assembler.embeddings import HybridRanker


class KeywordRetriever:
    """BM25, in SQLite's full-text index."""

    def __init__(self, articles: dict[str, str]) -> None:
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        self._index.execute("CREATE VIRTUAL TABLE articles USING fts5(id UNINDEXED, text, tokenize = porter)")
        self._index.executemany("INSERT INTO articles VALUES (?, ?)", articles.items())

    def search(self, question: str) -> list[dict]:
        query = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question)) or '""'
        rows = self._index.execute("SELECT id, text, -bm25(articles) FROM articles(?)", [query])
        return [{"id": name, "text": text, "score": score} for name, text, score in rows]


class MeaningRetriever:
    """A small embedding model, which runs in this process."""

    def __init__(self, articles: dict[str, str], rank: HybridRanker) -> None:
        self._articles = articles
        self._rank = rank

    def search(self, question: str) -> list[dict]:
        scores = self._rank(question, list(self._articles.values()))
        hits = zip(self._articles.items(), scores, strict=True)
        return [{"id": name, "text": text, "score": score} for (name, text), score in hits]
