"""Fits the meters' fees to recorded bills, and writes assembler/providers/billing/framing.json.

    python -m scripts.fit_framing ../shared/data

A count is linear in the constants, so a row's coefficients come from counting it with one constant set at a time.
The fit minimises absolute error, which lets a minority of oddly billed rows stay wrong, and gives every repository's
near-copies a shrinking say. A variant of a format gets a constant of its own only where its bills insist.
"""

import json
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from assembler.providers import billing
from assembler.providers.billing import METERS, layers
from assembler.tokens import counter_for, find_model

SEALED = re.compile(r'(ignature|encrypted_content)": "[^"]{100}')
PROBE = 1000  # large, so that rounding to whole tokens does not show
PENALTY = {"format": 1e-4, "variant": 0.02}
# Constants that may be savings. The others grow with a request, where a negative one would be dangerous.
SIGNED = {"tools", "tools_beside_system", "none", "required", "named"}
# What a variant of a format may change.
VARIES = SIGNED | {"request", "system", "message", "call", "parallel", "serial", "schema", "thinking_adaptive"}


def read_rows(data):
    lines = (line for api in METERS for line in (data / "billed" / f"{api}.jsonl").read_bytes().splitlines())
    return [row | {"repository": row["source"].partition(":")[0]} for row in map(json.loads, lines)]


def count(row, constants, tokenizer=None):
    model = find_model(row["model"])
    meter = METERS[row["api"]](model, counter_for(tokenizer or model.tokenizer, model), constants, exact=False)
    return meter.request(row["request"])


def equation(row):
    """(coefficient of each constant, tokens that the constants have to explain). Claude's text is counted by ctok."""
    tokenizer = "ctok" if row["api"] == "anthropic" else None
    used = defaultdict(float)
    bare = count(row, used, tokenizer)
    slopes = {name: (count(row, defaultdict(float, {name: PROBE}), tokenizer) - bare) / PROBE for name in list(used)}
    entries = layers(row["api"], find_model(row["model"]))
    terms = {
        (layer, name): round(slope, 2)
        for name, slope in slopes.items()
        for layer in (entries if name in VARIES else entries[:1])
        if slope
    }
    return terms, row["input_tokens"] - bare


def fit(rows, equations):
    """{layer: {constant: tokens}}. Rows that replay reasoning are left out, as their hidden part would be noise."""
    kept = [
        (row, terms, rest)
        for row, (terms, rest) in zip(rows, equations, strict=True)
        if find_model(row["model"]).known and not SEALED.search(json.dumps(row["request"]))
    ]
    copies = Counter((row["repository"], frozenset(terms)) for row, terms, _ in kept)
    weights = Counter()
    for row, terms, rest in kept:
        # What an undercount costs. OpenAI's models have no margin, and its bills for a PDF's page vary fivefold.
        caution = (20 if "pdf" in row["features"] else 3) if row["api"].startswith("openai") else 1.2
        share = (copies[row["repository"], frozenset(terms)] * row["input_tokens"]) ** -0.5
        weights[tuple(terms.items()), rest, caution] += share

    # The unknowns are each constant's positive and negative part, then each equation's undercount and overcount.
    names = sorted({name for terms, *_ in weights for name, _ in terms})
    matrix = sparse.csr_array([[dict(terms).get(name, 0) for name in names] for terms, *_ in weights])
    _, rests, cautions = zip(*weights, strict=True)
    cost, slack = np.array(list(weights.values())), sparse.eye_array(len(weights))
    penalty = [PENALTY["variant" if "/" in layer else "format"] for layer, _ in names]
    totals = sparse.csr_array(
        [
            [float(other in {(layer, name), (layer.partition("/")[0], name)}) for other in names]
            for layer, name in names
            if name not in SIGNED
        ]
    )
    solution = linprog(
        np.concatenate([penalty, penalty, cost * cautions, cost]),
        A_eq=sparse.hstack([matrix, -matrix, slack, -slack]),
        b_eq=rests,
        A_ub=sparse.hstack([-totals, totals, sparse.csr_array((totals.shape[0], 2 * len(weights)))]),
        b_ub=np.zeros(totals.shape[0]),
    ).x

    fitted = defaultdict(dict)
    for (layer, name), value in zip(names, solution[: len(names)] - solution[len(names) : 2 * len(names)], strict=True):
        if value := round(float(value), 2) if name.endswith("_rate") else round(2 * value) / 2:
            fitted[layer][name] = int(value) if value.is_integer() else value
    return fitted


if __name__ == "__main__":
    rows = read_rows(Path(sys.argv[1]))
    fitted = fit(rows, [equation(row) for row in rows])
    entries = ",\n".join(f' "{layer}": {json.dumps(constants)}' for layer, constants in fitted.items())
    Path(billing.__file__).with_name("framing.json").write_text("{\n" + entries + "\n}\n")
    print(entries)
