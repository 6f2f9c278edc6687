"""Logs and other output in lines keep their failures, what was asked about, and both ends."""

import inspect
import json
import re

import pytest

from assembler.select.cutting import CutRequest
from assembler.select.kinds import log
from assembler.select.pages import part_of


def count(text):
    return len(text) // 4 + 1


def cut(lines, cap=400, question=""):
    return log.cut("\n".join(lines), CutRequest(cap, count, "id: c1", question))


def passes(first, last):
    return [f"tests/test_errors.py::test_failure_is_logged_{number} PASSED" for number in range(first, last)]


def requests(first, last):
    return [f"2026-03-01 10:{n // 60 % 60:02}:{n % 60:02} INFO served order {n}" for n in range(first, last)]


TRACE = [
    "Traceback (most recent call last):",
    '  File "shop/cart.py", line 12, in total',
    "    return price(item)",
    '  File "shop/prices.py", line 40, in price',
    "    return table[item]",
    "KeyError: 'pear'",
]
RUN = ["<returncode>1</returncode>", *passes(0, 500), *TRACE, *passes(500, 900), "1 failed, 900 passed", "</output>"]


def test_a_failure_keeps_its_trace_the_totals_and_the_status():
    short = cut(RUN)

    assert "\n".join(TRACE) in short
    assert "1 failed, 900 passed" in short
    assert short.startswith("<returncode>1</returncode>")


def test_every_line_is_shown_in_order_or_named_by_a_marker():
    place = 0
    for line in cut(RUN).splitlines():
        marker = re.match(rf"\[lines? (\d+)(?:-(\d+))? of {len(RUN)} left out", line)
        if marker:
            assert int(marker[1]) == place + 1
            place = int(marker[2] or marker[1])
        else:
            assert line == RUN[place]
            place += 1
    assert place == len(RUN)


def test_any_cap_is_kept_to():
    for cap in range(1, 200, 3):
        short = cut(RUN, cap)
        assert short is None or (count(short) <= cap and "id: c1" in short)


def test_one_failure_is_found_among_totals_of_none():
    suites = [f"test result: {number} passed; 0 failed" for number in range(1, 900)]
    suites[400] = "test result: 7 passed; 2 failed"

    assert "7 passed; 2 failed" in cut(suites, 150)


def test_a_rare_error_outlasts_a_flood_of_another():
    lines = [f"ERROR pool: connection {number} was reset" for number in range(3000)]
    lines[1200] = "ERROR disk: no space left on device"

    assert lines[1200] in cut(lines, 200)


def test_a_server_log_keeps_the_line_that_was_asked_about_with_its_time():
    lines = requests(0, 3000)

    short = cut(lines, question="What became of order 1717?")

    assert all(lines[number] in short for number in (0, 1717, -1))
    assert "more like the line above" in short
    assert count(short) >= 360


def test_a_server_error_and_an_unusual_line_stand_out():
    lines = [f'10.0.0.{number % 200} - - "GET /orders/{number} HTTP/1.1" 200 512' for number in range(3000)]
    lines[900] = lines[900].replace('" 200', '" 503')
    lines[2000] = "Reloading the configuration"

    assert lines[900] in cut(lines)
    assert lines[2000] in cut(lines)


def test_colours_redraws_and_a_runners_timestamps_go():
    lines = [*passes(0, 200), "", "10%\r60%\r100% done", "\x1b[31merror: no such target\x1b[0m"]
    stamped = [f"2026-03-01T10:00:00.1234567Z {line}" for line in lines]

    assert "\n100% done\nerror: no such target\n" in cut(stamped)
    assert "10:00:00" in cut(stamped, question="When did it stop?")


def test_a_log_that_is_mostly_progress_bars_keeps_only_their_last_states():
    bar = "".join(f"\rCopying: {percent:3}%" for percent in range(101))

    short = cut([line for number in range(40) for line in (f"INFO disk {number}", bar)], 150)

    assert set(re.findall(r"\d+%", short)) == {"100%"}


def test_a_long_line_keeps_the_word_that_was_asked_about():
    lines = [*requests(0, 300), f"{'x=1 ' * 500}coupon=WINTER {'y=2 ' * 500}", *requests(300, 600)]

    assert "coupon=WINTER" in cut(lines, question="Which coupon?")


def test_a_listing_keeps_its_match():
    lines = [f"./src/part{number}/index.ts" for number in range(2000)]
    lines[777] = "./src/billing/invoice.ts"

    assert lines[777] in cut(lines, question="Where are invoices made?")


@pytest.mark.parametrize(
    "text",
    [
        "The build failed on Monday, and nobody on the team could say why it had.\n" * 200,
        "这次构建在星期一失败了。团队里没有人知道原因。\n" * 200,
        json.dumps([{"id": number, "error": "none"} for number in range(300)], indent=2),
        json.dumps(list(range(9000))),
        inspect.getsource(json.decoder),
        "<ul>\n" + "<li>error</li>\n" * 300 + "</ul>",
    ],
    ids=["prose", "unspaced prose", "json", "one line", "source", "html"],
)
def test_other_kinds_are_not_claimed(text):
    assert cut([text]) is None


@pytest.mark.parametrize(
    ("form", "usual", "rare"),
    [
        ("10:{minute:02}:07 INFO order={n} code={value} took {took}ms", "200", "502"),
        ("10:{minute:02}:07 | {value} | {took:>4}ms | PUT /carts/{n}", "204", "409"),
        ("worker {n} ended with {value}", "0", "139"),
        ("worker {n} ended with {value}", "0", "-9"),
        ("INFO trace={trace:x} code={value}", "200", "502"),
        ("INFO trace={trace:x} card={value}", "charged", "stolen"),
    ],
)
def test_each_line_with_a_rare_value_stays(form, usual, rare):
    odd = (333, 612)
    lines = [
        form.format(n=n, minute=n // 60, took=n * 7 % 300, trace=n * 2654435761, value=rare if n in odd else usual)
        for n in range(900)
    ]

    shown = cut(lines, 250).splitlines()

    assert all(lines[number] in shown for number in odd)


def test_lines_are_called_alike_only_if_their_status_is_the_same():
    lines = [f"INFO order={number} code={503 if number % 90 > 70 else 200}" for number in range(900)]

    short = cut(lines)

    folds = re.findall(r"lines (\d+)-(\d+) of 900 left out: \d+ more like", short)
    assert "code=503" in short
    assert folds
    for first, last in folds:
        assert len({line[-3:] for line in lines[int(first) - 2 : int(last)]}) == 1


@pytest.mark.parametrize("fed", [0, 2, 2000])
def test_lines_that_end_in_a_return_are_lines_and_their_gaps_can_be_fetched(fed):
    returned = [f"INFO volume {number} is {number % 97}% copied" for number in range(500)]
    returned[250] = "ERROR: volume is 100% full"
    text = "".join(f"{line}\n" for line in requests(0, fed)) + "\r".join(returned)

    short = cut([text])

    assert returned[250] in short
    restored = re.sub(r"\[(.* left out).*]", lambda gap: part_of(text, "c1", gap[1]).text.rstrip(), short)
    assert restored.splitlines() == text.splitlines()
