"""Recall on generated chats of 100k tokens at a 16k window, beside recent turns plus BM25 over sentences.

Each chat has long replies about the same few subjects, and facts that were mentioned once, in passing. The facts and
their questions are model-written. A question is answered if every sentence that it needs is in the request.
"""

import random
from collections import defaultdict

from assembler import Assembler
from assembler.select.ranking import Index
from assembler.select.sentences import sentences
from assembler.tokens import counter_for, find_model
from benchmarks.timing import row, table

WINDOW = 16_000
CHAT_TOKENS = 100_000
BASELINE_SHARE = 0.15  # of the window
SPEC = {"version": 1, "model": "gpt-4o", "window": WINDOW, "reserve_output": 500}
SPEC["tiers"] = {"history": {"input": "messages"}}

SUBJECTS = """bicycle piano marathon camera mortgage car dog sister dentist holiday library choir wedding boiler
yoga""".split()  # noqa: SIM905
THINGS = """price schedule colour repair gift class shop weekend budget route brand recipe appointment club size month
teacher trip list name book friend insurance receipt morning winter lesson neighbour""".split()  # noqa: SIM905
OPENINGS = [
    "I have been thinking about the {s} again, and mostly about the {t}.",
    "Lately the {s} has taken up a lot of my {t}.",
    "A colleague was telling me how she handles her {s} and its {t}.",
    "My plan for the {s} depends a little on the {t}.",
    "Sorting out the {t} for the {s} is harder than it looks.",
    "I bought a new {t} for the {s} last month.",
    "My {s} has gone well since I changed the {t}.",
    "",
]
QUESTIONS = [
    "What should I keep in mind about the {u} when it comes to the {s}?",
    "Could you suggest some ways to improve the {u} of a {s}?",
    "How do other people choose a {u} for their {s}?",
    "Is the {u} worth worrying about, or should the {s} come first?",
    "Any advice on the {s}, given the {u}?",
]
ADVICE = [
    "Most people find that the {t} matters more than they expect once the {s} is part of their week.",
    "It helps to write down the {t} first, and then to compare it with the {u} that you already have.",
    "A cheaper {t} can cost more in the end, so ask how long the {s} is meant to last.",
    "If the {u} changes, look at the {t} again before you buy or book anything.",
    "Try {n} small changes over {m} weeks rather than one large one, and note what each does to the {t}.",
    "Local groups often know a good {t}, and many will let you visit before you pay.",
    "There is no single right {u}, but a simple one is easier to keep up when you are busy.",
    "Check the {t} every {m} months, because small problems with a {s} tend to grow.",
    "When you started matters less than how often you come back to the {s}.",
    "Keep the {u} somewhere that you will see it, and tell someone what you plan to do.",
]
USERS_FACTS = [
    ("I bought my bicycle from a shop called {name} last spring.", "Where did I buy my bicycle?"),
    ("My sister moved to {name} for her new job.", "Which town does my sister live in now?"),
    ("The boiler repair cost me {number} pounds.", "How much did I pay to get the boiler repaired?"),
    ("We adopted a greyhound and named her {name}.", "What is the name of the dog that we adopted?"),
    ("I finished the marathon in {number} minutes.", "What was my marathon time?"),
    ("My piano teacher is called {name}, and she is strict.", "Who teaches me the piano?"),
    ("I planted {number} tulips along the fence.", "How many tulips have I planted?"),
    ("Our choir rehearses in {name} Hall.", "Where are my choir rehearsals held?"),
    ("I am saving {number} pounds a month for the wedding.", "How much am I saving for the wedding each month?"),
    ("The attic still holds my grandfather's {name} typewriter.", "Whose typewriter is in my attic, and what make?"),
    ("I switched dentist to Dr {name} after the filling fell out.", "Why did I switch dentist?"),
    ("My commute takes {number} minutes by tram.", "How long is my journey to work by tram?"),
    ("I paid {number} pounds for a second-hand camera on Sunday.", "What was the price of my camera?"),
    ("Our holiday in {name} was rained off, sadly.", "Where was the holiday trip that went badly?"),
    ("I sold the old car to a man from {name}.", "Who bought my car?"),
    ("Yoga has been off the cards since I hurt my wrist at {name}.", "Why did I stop going to yoga class?"),
    ("The library fined me {number} pence for one late atlas.", "Which library book did I return after the date?"),
    ("We fixed the mortgage with {name} for five years.", "Which lender is our mortgage with?"),
]
# The sentence before the answer names its subject, or the question shares few words with it.
INDIRECT_FACTS = [
    ("The roofer finally came round. | He charged {number} pounds in the end.", "What did the roofer cost?"),
    ("I have joined a gym. | It is the one beside {name} station.", "Where is my gym?"),
    ("Our neighbours had a baby. | They are calling him {name}.", "What name did the neighbours give their baby?"),
    ("I get a rash from shellfish, as I found out in {name}.", "Which food am I allergic to?"),
    ("I resigned from {name} after six years there.", "Who was my previous employer?"),
    ("My mother turns seventy at her place in {name}.", "Where is the birthday party?"),
    (
        "It took most of a wet Saturday and two trips to {name}, but the piano is now on the upstairs landing at last.",
        "Where did I move the piano to this month?",
    ),
    (
        "After far too much dithering over it, we went with {name} blue for the wedding invitations after all.",
        "Which colour is on our list for the wedding?",
    ),
]
ASSISTANTS_FACTS = [
    ("For glazing pottery, the handbook by {name} is the clearest.", "Which glazing handbook did you recommend?"),
    ("A sourdough starter does best at {number} degrees.", "What temperature did you give for my sourdough starter?"),
    ("The {name} eyepiece suits a beginner's telescope.", "Remind me which eyepiece you suggested."),
    ("An aquarium of that size can hold {number} tetras.", "How many tetras did you say would fit?"),
]


def filled(template, rng, subject):
    things = {"t": rng.choice(THINGS), "u": rng.choice(THINGS)}
    return template.format(s=subject, n=rng.randint(2, 9), m=rng.randint(2, 12), **things)


def generated(seed, count):
    """A chat, and its questions, each with its kind and the sentences that answer it."""
    rng = random.Random(seed)
    exchanges = []
    tokens = 0
    while tokens < CHAT_TOKENS:
        subject = rng.choice(SUBJECTS)
        for _ in range(rng.randint(2, 5)):
            asked = [filled(rng.choice(OPENINGS), rng, subject), filled(rng.choice(QUESTIONS), rng, subject)]
            reply = [filled(rng.choice(ADVICE), rng, subject) for _ in range(rng.randint(12, 24))]
            exchanges.append((asked, reply))
            tokens += count(" ".join(asked + reply))

    facts = defaultdict(list)
    kinds = [("The user's", 0, USERS_FACTS), ("Indirect", 0, INDIRECT_FACTS), ("The assistant's", 1, ASSISTANTS_FACTS)]
    for kind, side, pairs in kinds:
        for statement, question in pairs:
            name = "".join(rng.choices(["ka", "lo", "mir", "then", "vo", "sel"], k=3)).title()
            fact = statement.format(name=name, number=rng.randint(20, 400))
            said = rng.choice(exchanges[: len(exchanges) * 9 // 10])[side]
            said.insert(rng.randrange(len(said)), fact.replace("| ", ""))
            facts[kind].append((question, [fact.rpartition("| ")[2]]))
    for _ in range(8):
        (first, first_facts), (second, second_facts) = rng.sample(facts["The user's"] + facts["Indirect"], 2)
        facts["Two distant facts"].append(
            (f"{first[:-1]}, and {second[0].lower()}{second[1:]}", first_facts + second_facts)
        )

    messages = []
    for asked, reply in exchanges:
        paragraphs = [" ".join(reply[start : start + 4]) for start in range(0, len(reply), 4)]
        messages.append({"role": "user", "content": " ".join(asked).strip()})
        messages.append({"role": "assistant", "content": "\n\n".join(paragraphs)})
    return messages, facts


def baseline(messages, count):
    """The latest turns, and the older sentences that score best, within the same trigger."""
    room = int(WINDOW * (0.8 - BASELINE_SHARE))
    start = len(messages)
    while (room := room - count(messages[start - 1]["content"]) - 4) > 0:
        start -= 1
    older = [sentence for message in messages[:start] for sentence in sentences(message["content"])]
    index = Index(older)

    def request(question):
        scores = index.scores(question)
        found = []
        room = WINDOW * BASELINE_SHARE
        for number in sorted(range(len(older)), key=lambda number: -scores[number]):
            if not scores[number] or (room := room - count(older[number])) < 0:
                break
            found.append(older[number])
        return "".join(found + [message["content"] for message in messages[start:]])

    return request


def ours(**history):
    def reader(messages, count):
        assembler = Assembler(SPEC | {"tiers": {"history": {"input": "messages", **history}}})
        return lambda question: (
            assembler.assemble({"messages": [*messages, {"role": "user", "content": question}]}).text
        )

    return reader


def scores(reader, seeds):
    """The share of the needed sentences that are in the request, by kind of question."""
    count = counter_for("o200k_base", find_model("gpt-4o"))
    found = defaultdict(list)
    for seed in seeds:
        messages, facts = generated(seed, count)
        request = reader(messages, count)
        for kind, questions in facts.items():
            for question, needed in questions:
                text = request(question)
                found[kind] += [fact in text for fact in needed]
                found["All"] += [fact in text for fact in needed]
    return {kind: sum(kept) / len(kept) for kind, kept in sorted(found.items())}


def main():
    readers = {
        "Recent turns and BM25": baseline,
        "context-assembler, `recall: false`": ours(recall=False),
        "context-assembler": ours(),
    }
    results = {label: scores(reader, range(3)) for label, reader in readers.items()}
    table("Evidence found in very long chats", "Method", *next(iter(results.values())))
    for label, shares in results.items():
        row(label, *(f"{share:.0%}" for share in shares.values()))
