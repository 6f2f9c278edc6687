"""How near our counts come to recorded bills, with each repository scored by fees fitted to the others."""

import statistics
from collections import defaultdict

from assembler.tokens import counter_for, default_margin, find_model
from benchmarks.timing import row, table
from scripts import fit_framing

METERS = fit_framing.METERS
MEDIA = {"image", "pdf", "document", "base64_text"}


def held_out(bills):
    """Each bill with `ours`, the count under fees that no bill from its repository helped to fit."""
    equations = [fit_framing.equation(bill) for bill in bills]
    for repository in sorted({bill["repository"] for bill in bills}):
        others = [pair for pair in zip(bills, equations, strict=True) if pair[0]["repository"] != repository]
        fitted = fit_framing.fit(*zip(*others, strict=True))
        for bill in bills:
            if bill["repository"] == repository:
                fees = METERS[bill["api"]].fees_for(find_model(bill["model"]), fitted[bill["api"]])
                yield bill | {"ours": fit_framing.count(bill, fees)}


def errors(pairs):
    """The median and the 95th percentile of the error in (count, billed) pairs."""
    shares = [abs(count - billed) / billed for count, billed in pairs]
    return statistics.median(shares), statistics.quantiles(shares, n=20)[-1]


def shown(pairs):
    return "{:.1%} / {:.1%}".format(*errors(pairs))


def short_of_the_margin(bill):
    model = find_model(bill["model"])
    return bill["ours"] < bill["input_tokens"] * (1 - default_margin(model, model.tokenizer))


def bills(data):
    scored = defaultdict(list)
    for bill in held_out(fit_framing.read_bills(data)):
        scored[bill["api"]].append(bill)

    headings = "Rows", "Ours", "LangChain", "litellm", "Rows over 1,000 tokens that the margin leaves short"
    table("Error against the bill: median / 95th percentile", "API", *headings)
    for api in METERS:
        rows = [bill for bill in scored[api] if bill.get("peers")]
        peers = [
            shown((bill["peers"][peer], bill["input_tokens"]) for bill in rows) for peer in ("langchain", "litellm")
        ]
        large = [bill for bill in rows if bill["input_tokens"] > 1000]
        short = f"{sum(map(short_of_the_margin, large))} of {len(large)}"
        row(api, f"{len(rows):,}", shown((bill["ours"], bill["input_tokens"]) for bill in rows), *peers, short)

    table("The same, on rows with media or reasoning", "API", "Rows with media", "Ours", "Rows with reasoning", "Ours")
    for api in METERS:
        cells = []
        for features in (MEDIA, {"thinking_history"}):
            pairs = [(bill["ours"], bill["input_tokens"]) for bill in scored[api] if features & set(bill["features"])]
            cells += [len(pairs), shown(pairs) if pairs else ""]
        row(api, *cells)


def languages(data):
    files = sorted((data / "text" / "udhr").glob("*.txt"))
    texts = {file.stem: file.read_text(encoding="utf-8") for file in files}
    table(
        f"Claude's estimate over ctok's count, in {len(texts)} languages",
        "Model",
        "Lowest",
        "Median",
        "Highest",
        "Margin",
    )
    for model in map(find_model, ("claude-sonnet-4-5", "claude-opus-4-8")):
        ours = counter_for(model.tokenizer)
        reference = counter_for("ctok", model)
        ratios = sorted(ours(text) / reference(text) for text in texts.values())
        cells = (f"{ratio:.2f}" for ratio in (ratios[0], statistics.median(ratios), ratios[-1]))
        row(model.name, *cells, f"{default_margin(model, model.tokenizer):.0%}")


def main(data):
    bills(data)
    languages(data)
