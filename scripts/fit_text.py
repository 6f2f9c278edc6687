"""Fits the text estimates, and writes assembler/tokens/estimates.json.

    pip install scipy ctok tokenizers django babel llama-models mistral-common
    python -m scripts.fit_text ../shared/data path/to/gemma3/tokenizer.json

The references are ctok for Claude, Gemma 3's tokenizer for Gemini (which Google's SDK uses for it), and the largest of
Gemma 3, Llama 3, Qwen 3.5 and Mistral's Tekken for unknown models. The billed requests and the UDHR are never read
here, so benchmarks/accuracy.py scores the estimates on text that they have not seen.
"""

import argparse
import base64
import gettext
import json
import random
import sysconfig
import uuid
from collections import Counter
from importlib.metadata import distribution
from itertools import product
from pathlib import Path

import babel.localedata
import numpy as np
import tiktoken
import tokenizers
import toktok
from scipy.optimize import lsq_linear

from assembler.tokens import estimates, vocabularies

BASES = {"gemini-estimate": "o200k_base"}
SHAPES = 12  # each costs a pass over the text
KINDS = 'aA0 n_t".c'
CANDIDATES = [*KINDS, *map("".join, product(KINDS, repeat=2)), "e", "ea", "000", "0000", "AAA", "...", "   ", " " * 8]
CANDIDATES += ["a" * length for length in (3, 4, 5, 6, 8, 10)]
# For each kind of text: its weight in the fit, and how many times more an undercount costs than an overcount.
LOSS = {"agent": (3, 2), "short": (2, 1), "machine": (1, 12), "language": (1, 14)}


def samples(data):
    """(kind, text) pairs: agent traffic, code and prose; their single lines; machine output; translations."""
    pick = random.Random(0)

    def excerpt(text):
        start = pick.randrange(max(len(text) - 1500, 1))
        return text[start : start + 1500]

    runs = [json.loads(path.read_bytes())["messages"] for path in sorted(data.glob("transcripts/*.json"))]
    said = sorted({m["content"] for run in runs for m in run if isinstance(m.get("content"), str) and m["content"]})
    texts = pick.sample(said, 900)
    texts += [path.read_text("utf-8") for path in sorted(data.glob("skills/*/*/SKILL.md"))] * 8
    texts += [path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))]
    for path in sorted(data.glob("tools/*.json")):
        tools = json.loads(path.read_bytes())
        texts += [json.dumps(tools), json.dumps(tools, indent=2), json.dumps(tools, separators=(",", ":"))] * 12
    django = Path(distribution("django").locate_file("django"))
    texts += [path.read_text("utf-8") for path in sorted(django.glob("contrib/admin/**/*.[jch][st]*"))[:120]]
    for text in texts:
        yield "agent", (text := excerpt(text))
        yield "short", pick.choice(text.splitlines() or [text]).strip()[:200]

    emoji = [line.partition("# ")[2].split(" ")[0] for line in open(data / "text/unicode/emoji-test-17.0.txt")]  # noqa: SIM115
    makers = [
        lambda: str(uuid.UUID(int=pick.getrandbits(128))),
        lambda: pick.randbytes(20).hex(),
        lambda: base64.b64encode(pick.randbytes(57)).decode(),
        lambda: str(pick.randrange(10 ** pick.randint(1, 12))),
        lambda: f"{pick.gauss(0, 100):.{pick.randint(1, 8)}f}",
        lambda: f"2026-{pick.randint(1, 12):02}-{pick.randint(1, 28):02}T{pick.randrange(24):02}:15:07Z",
        lambda: pick.choice(said)[:40].upper(),
        lambda: f"\x1b[{pick.randint(30, 37)}m{pick.choice(said)[:20]}\x1b[0m",
        lambda: pick.choice(["├── ", "│   └── ", "─" * 30, "→ ", "✓ ", "• ", "█" * 9, "≤ "]) + pick.choice(said)[:20],
        lambda: pick.choice(["“{}”", "{} — ", "it’s {}…"]).format(pick.choice(said)[:30]),
        lambda: pick.choice(emoji[40:]),
    ]
    for maker, gap in product(makers, [" ", "\n", ",", ", ", "\t", "\r\n", " | ", '", "']):
        yield "machine", gap.join(maker() for _ in range(40))

    for folder in sorted(django.glob("conf/locale/*/")):
        lines = []
        for path in sorted(django.glob(f"**/locale/{folder.name}/LC_MESSAGES/django.mo")):
            with path.open("rb") as file:
                catalog = gettext.GNUTranslations(file)._catalog
            lines += [
                line for key, line in catalog.items() if key and len(line.encode()) > 30 and not set(line) & set("%<{")
            ]
        for _ in range(min(len(lines) // 12, 10)):
            yield "language", "".join(line + pick.choice("  \n") for line in pick.sample(lines, 12))
    for locale in "am bn bo gu hy ja km kn lo ml my or pa si ta te th".split():  # noqa: SIM905 (Django has little of these)
        names = sorted(set(babel.localedata.load(locale)["languages"].values()))
        yield from (("language", " ".join(pick.choices(names, k=30))) for _ in range(8))
    for start in (0xA000, 0xA500, 0xA6A0, 0x1B05, 0x10330, 0x11103, 0x1E922, 0x20000) * 4:  # any other, at its worst
        words = ("".join(chr(start + pick.randrange(26)) for _ in range(pick.randint(1, 3))) for _ in range(60))
        yield "machine", " ".join(words)


def references(gemma_file):
    gemma = tokenizers.Tokenizer.from_file(str(gemma_file))
    pattern = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"  # noqa: E501
    lines = distribution("llama-models").locate_file("llama_models/llama3/tokenizer.model").read_text().splitlines()
    tekken = json.loads(
        distribution("mistral-common").locate_file("mistral_common/data/tekken_240911.json").read_text()
    )

    def bpe(pattern, pieces):
        ranks = {base64.b64decode(piece): rank for rank, piece in enumerate(pieces)}
        encoding = tiktoken.Encoding("reference", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
        return lambda text: len(encoding.encode_ordinary(text))

    open_models = [
        lambda text: len(gemma.encode(text, add_special_tokens=False)),
        lambda text: toktok.batch_count([text], "qwen3.5")[0],
        bpe(pattern, [line.split()[0] for line in lines]),
        bpe(tekken["config"]["pattern"], [entry["token_bytes"] for entry in tekken["vocab"][:130_072]]),
    ]
    return {
        "claude-3-estimate": vocabularies.ctok("3.0"),
        "claude-4.7-estimate": vocabularies.ctok("4.8"),
        "gemini-estimate": open_models[0],
        "estimate": lambda text: max(count(text) for count in open_models),
    }


def solve(features, truth, kinds, rounds):
    """Non-negative weights that minimise the relative error, with undercounts costing more. Returns (loss, weights)."""
    weight, caution = np.array([LOSS[kind] for kind in kinds]).T
    under, used, weights = np.zeros(len(truth), bool), features.any(axis=0), np.zeros(features.shape[1])
    for _ in range(rounds):
        scale = np.sqrt(weight * np.where(under, caution, 1)) / (truth + 10)
        solved = lsq_linear(features[:, used] * scale[:, None], truth * scale, bounds=(0, np.inf), method="bvls")
        weights[used], loss = solved.x, solved.cost
        under = features @ weights < truth
    return loss, weights


def fit(name, kinds, texts, truth):
    encoding = BASES.get(name, "cl100k_base")
    base = vocabularies.embedded(encoding)
    texts, layout_tokens = zip(*(estimates.without_layout(name, text) for text in texts), strict=True)
    truth = np.maximum(truth - layout_tokens, 1)
    latin, other = zip(*map(estimates.split, texts), strict=True)
    outlines = [estimates.outline(text) for text in latin]
    columns = {shape: np.array([outline.count(shape.encode()) for outline in outlines]) for shape in CANDIDATES}
    tokens = np.array([base(text) for text in latin])

    plain = np.array([not text for text in other])
    chosen = []

    def loss_with(shape):
        features = np.column_stack([tokens, *(columns[each] for each in [*chosen, shape])])
        loss, weights = solve(features[plain], truth[plain], kinds[plain], rounds=3)
        return loss if weights[-1] < 1.5 else np.inf  # a shape worth more than that is standing in for something else

    for _ in range(SHAPES):
        chosen.append(min((shape for shape in CANDIDATES if shape not in chosen), key=loss_with))

    amounts = [estimates.by_script(text, base) if text else {} for text in other]
    seen = Counter(script for amount in amounts for script, (size, _) in amount.items() if size > 60)
    scripts = sorted({"other", *(script for script, times in seen.items() if times >= 6)})
    block = np.zeros((len(texts), len(scripts), 2))
    for row, amount in enumerate(amounts):
        for script, pair in amount.items():
            block[row, scripts.index(script if script in scripts else "other")] += pair
    # Only the synthetic worst cases speak for scripts that have no weights of their own.
    fair = (kinds == "machine") | (block[:, scripts.index("other"), 0] < 30)
    assert block[fair, :, 0].any(axis=0).all(), "a script is left with no sample"
    block[:, scripts.index("other"), 1] = 0  # the base encoding's luck with a rare script says nothing of another's
    features = np.column_stack([tokens, *(columns[shape] for shape in chosen), block.reshape(len(texts), -1)])
    weights = solve(features[fair], truth[fair], kinds[fair], rounds=12)[1].round(3)

    for kind in LOSS:
        ratios = np.percentile((features @ weights / truth)[kinds == kind], [1, 5, 50, 95]).round(2)
        print(f"{name:20} {kind:9} estimate / reference at the 1st, 5th, 50th and 95th percentile: {ratios}")
    return {
        "base": encoding,
        "token": weights[0],
        "shapes": {shape: weight for shape, weight in zip(chosen, weights[1:], strict=False) if weight},
        "scripts": dict(zip(scripts, weights[1 + SHAPES :].reshape(-1, 2).tolist(), strict=True)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("gemma", type=Path, help="Gemma 3's tokenizer.json")
    arguments = parser.parse_args()
    kinds, texts = zip(*((kind, text) for kind, text in samples(arguments.data) if text.strip()), strict=True)
    fitted = {
        name: fit(name, np.array(kinds), texts, np.array([count(text) for text in texts], float))
        for name, count in references(arguments.gemma).items()
    }
    entries = (
        f' "{name}": {{\n' + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in weights.items()) + "\n }"
        for name, weights in fitted.items()
    )
    Path(estimates.__file__).with_suffix(".json").write_text("{\n" + ",\n".join(entries) + "\n}\n")


if __name__ == "__main__":
    main()
