"""Fits the meters' fees to recorded bills, and writes fees.json in each API's folder.

    python -m scripts.fit_framing ../shared/data

A count is linear in the fees, so a bill's coefficients come from counting it with one fee set at a time.
The fit minimises absolute error, which lets a minority of oddly billed calls stay wrong, and gives every repository's
near-copies a shrinking say. A variant of a format gets a fee of its own only where its bills insist.
Recorded requests are short, so a fee that recurs is bounded: an error in it that no bill shows grows with the history.
"""

import json
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from assembler.providers import PROVIDERS
from assembler.tokens import counter_for, find_model

# Bedrock has no fees of its own, and no bills were recorded for it.
METERS = {api: provider.meter for api, provider in PROVIDERS.items() if api != "bedrock"}
SEALED = re.compile(r'(ignature|encrypted_content)": "[^"]{100}')
PROBE = 1000  # large, so that rounding to whole tokens does not show
PENALTY = {"format": 1e-4, "variant": 0.02}
# Fees that may be savings. The others grow with a request, where a negative one would be dangerous.
SIGNED = {"tools", "tools_beside_system", "none", "required", "named"}
# What a variant of a format may change.
VARIES = SIGNED | {"request", "system", "message", "call", "parallel", "serial", "schema", "thinking_adaptive"}
# Fees that recur through a history. A variant has too few bills to be trusted with lowering them.
RECURRING = {"message", "call"}
# The least that a message costs: the tokens that open it, name its role and close it. Gemini 2 bills none of them.
LEAST_MESSAGE = {"openai-chat": 3, "openai-responses": 3, "anthropic": 2}


class Equation(NamedTuple):
    terms: dict  # the coefficient of each fee, by (api, framing, name)
    unexplained: int  # the tokens that the fees have to account for


def read_bills(data):
    bills = []
    for api in METERS:
        for line in (data / "billed" / f"{api}.jsonl").read_bytes().splitlines():
            bill = json.loads(line)
            bills.append(bill | {"repository": bill["source"].partition(":")[0]})
    return bills


def count(bill, fees, tokenizer=None):
    model = find_model(bill["model"])
    counter = counter_for(tokenizer or model.tokenizer, model)
    return METERS[bill["api"]](model, counter, fees=fees, exact=False).request(bill["request"])


def equation(bill):
    """What one bill says about the fees. Claude's text is counted by ctok."""
    api = bill["api"]
    tokenizer = "ctok" if api == "anthropic" else None
    used = defaultdict(float)  # It gains a key for each fee that the meter asks for.
    bare = count(bill, used, tokenizer)
    layers = METERS[api].layers(find_model(bill["model"]))
    terms = {}
    for name in used:
        slope = (count(bill, defaultdict(float, {name: PROBE}), tokenizer) - bare) / PROBE
        if slope:
            for layer in layers if name in VARIES else layers[:1]:
                terms[api, layer, name] = round(slope, 2)
    return Equation(terms, unexplained=bill["input_tokens"] - bare)


def caution(bill):
    """What an undercount costs. OpenAI's models have no margin, and its bills for a PDF's page vary fivefold."""
    if not bill["api"].startswith("openai"):
        return 1.2
    if "pdf" in bill["features"]:
        return 20
    return 3


def weigh(bills, equations):
    """The weight of each distinct equation. Bills that replay reasoning are left out, as its hidden part is noise."""
    kept = [
        (bill, equation)
        for bill, equation in zip(bills, equations, strict=True)
        if find_model(bill["model"]).known and not SEALED.search(json.dumps(bill["request"]))
    ]
    copies = Counter((bill["repository"], frozenset(equation.terms)) for bill, equation in kept)
    weights = Counter()
    for bill, (terms, unexplained) in kept:
        share = (copies[bill["repository"], frozenset(terms)] * bill["input_tokens"]) ** -0.5
        weights[tuple(terms.items()), unexplained, caution(bill)] += share
    return weights


def lower_bounds(fees):
    """A matrix whose rows each add up some fees, and the least that each sum may be."""
    bounds = []
    for fee in fees:
        api, layer, name = fee
        base = layer.partition("/")[0]
        if name == "message" and layer == base:
            bounds.append(({fee}, LEAST_MESSAGE.get(api, 0)))
        elif name in RECURRING:
            bounds.append(({fee}, 0))
        elif name not in SIGNED:
            bounds.append(({fee, (api, base, name)}, 0))
    rows = [[float(fee in addends) for fee in fees] for addends, _ in bounds]
    return sparse.csr_array(rows), np.array([least for _, least in bounds])


def penalty_for(layer, name):
    """What a token of a fee costs the fit. Calls and results come in pairs, and a tie goes to the call."""
    if "/" in layer:
        return PENALTY["variant"]
    if name == "result":
        return 2 * PENALTY["format"]
    return PENALTY["format"]


def solve(weights):
    """The value of each fee that leaves the least weighted error."""
    all_terms, unexplained, cautions = zip(*weights, strict=True)
    all_terms = [dict(terms) for terms in all_terms]
    fees = sorted(set().union(*all_terms))
    matrix = sparse.csr_array([[terms.get(fee, 0) for fee in fees] for terms in all_terms])
    cost = np.array(list(weights.values()))
    slack = sparse.eye_array(len(weights))
    penalty = [penalty_for(layer, name) for _, layer, name in fees]
    totals, least = lower_bounds(fees)

    # The unknowns are each fee's positive and negative part, then each equation's undercount and overcount.
    solution = linprog(
        np.concatenate([penalty, penalty, cost * cautions, cost]),
        A_eq=sparse.hstack([matrix, -matrix, slack, -slack]),
        b_eq=unexplained,
        A_ub=sparse.hstack([-totals, totals, sparse.csr_array((totals.shape[0], 2 * len(weights)))]),
        b_ub=-least,
    ).x
    positive = solution[: len(fees)]
    negative = solution[len(fees) : 2 * len(fees)]
    return dict(zip(fees, positive - negative, strict=True))


def rounded(name, value):
    """A rate is kept to two places, and any other fee to half a token."""
    value = round(float(value), 2) if name.endswith("_rate") else round(2 * value) / 2
    if value.is_integer():
        return int(value)
    return value


def fit(bills, equations):
    """The fees that are not 0, as {api: {framing: {name: tokens}}}."""
    fitted = {api: defaultdict(dict) for api in METERS}
    for (api, layer, name), value in solve(weigh(bills, equations)).items():
        tokens = rounded(name, value)
        if tokens:
            fitted[api][layer][name] = tokens
    return fitted


def main(data):
    bills = read_bills(data)
    for api, framings in fit(bills, [equation(bill) for bill in bills]).items():
        lines = ",\n".join(f' "{framing}": {json.dumps(fees)}' for framing, fees in framings.items())
        METERS[api].fees_file.write_text("{\n" + lines + "\n}\n")
        print(f"{api}\n{lines}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
