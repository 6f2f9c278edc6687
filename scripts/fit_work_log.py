"""Fits the work log's weights to labelled facts: `python -m scripts.fit_work_log ../shared/data`. It needs scipy.

The facts are model-labelled, and each has quotes from its run. A line is a positive example if it holds one of them.
The model is a logistic regression over the features in assembler/select/history/features.py.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import optimize, sparse, special

from assembler import compile_spec
from assembler.select.history import features
from assembler.select.history.actions import actions_of
from assembler.select.history.entries import read_entries
from assembler.sources import read_content

SETS = ("handover", "sessions")
PENALTY = 1  # on the squares of the weights; it keeps a feature that few lines have near zero
SPEC = {"version": 1, "model": "gpt-4o", "tiers": {"history": {"input": "messages"}}}


def labelled_runs(data):
    """The examples of each run, by the path of its labels."""
    paths = [path for name in SETS for path in sorted((data / "evidence" / name).glob("*.json"))]
    return {path: examples(json.loads(path.read_bytes()), data) for path in paths}


def examples(case, data):
    """The features of each line, and the share of a fact that it holds. A fact that is said often is shared out."""
    messages = case.get("messages")
    if messages is None:
        messages = json.loads((data / "transcripts" / case["transcript"]).read_bytes())["messages"][2 : case["cut"]]
    units = read_content(compile_spec(SPEC), {"messages": messages}).history.units
    history = [message for unit in units for message in unit.messages]
    entries = read_entries(history, shed=frozenset(message.id for message in history))
    lines = features.described(entries, actions_of(entries))
    texts = [squeezed(line.text or entries[line.place.entry].heading) for line in lines]

    labels = Counter()
    for fact in case["probes"][0]["facts"]:
        quotes = [squeezed(quote if isinstance(quote, str) else quote[0]) for quote in fact["quotes"]]
        holders = [index for index, text in enumerate(texts) if any(quote in text for quote in quotes)]
        for index in holders:
            labels[index] += len(holders) ** -0.5
    return [(line.features, min(1, labels[index])) for index, line in enumerate(lines)]


def squeezed(text):
    return "".join(text.split())


def fit(runs):
    rows = [example for run in runs for example in run]
    names = sorted({name for line, _ in rows for name in line})
    columns = {name: column for column, name in enumerate(names)}
    cells = [(row, columns[name]) for row, (line, _) in enumerate(rows) for name in line]
    design = sparse.csr_array((np.ones(len(cells)), tuple(zip(*cells, strict=True))))
    labels = np.array([label for _, label in rows])

    def loss(weights):
        scores = design @ weights
        value = np.logaddexp(0, scores).sum() - labels @ scores + PENALTY * weights @ weights / 2
        return value, design.T @ (special.expit(scores) - labels) + PENALTY * weights

    weights = optimize.minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)}


if __name__ == "__main__":
    fitted = fit(labelled_runs(Path(sys.argv[1])).values())
    Path(features.__file__).with_name("weights.json").write_text(json.dumps(fitted, indent=1) + "\n")
