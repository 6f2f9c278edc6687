"""JSON and tables keep their shape, their totals, and whole records that were asked about or stand out."""

import csv
import inspect
import io
import json
import re

import pytest

from assembler.select import json_source
from assembler.select.cutting import CutRequest, cut
from assembler.select.kinds import json as json_kind
from assembler.select.kinds import table
from assembler.select.pages import page_of, part_of
from tests.support.vocabulary import reference

GAP = re.compile(r"\[items? (\d+)(?:-(\d+))? of \d+(?: in (\S+))? left out")


def count(text):
    return len(reference().encode_ordinary(text))


def cut_records(text, request):
    return json_kind.cut(text, request) or table.cut(text, request)


def request(max_tokens=600, question=""):
    return CutRequest(max_tokens, count, "id: r", question=question)


def parcels(size=600):
    return [{"code": f"P{n}", "stage": "sorted", "grams": 200 + n % 90, "note": None} for n in range(size)]


def as_csv(rows, delimiter=","):
    file = io.StringIO()
    writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def as_markdown(rows):
    lines = [list(rows[0]), ["---"] * len(rows[0]), *[row.values() for row in rows]]
    return "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)


FORMATS = {
    "list": json.dumps,
    "nested": lambda rows: json.dumps({"page": {"rows": rows}, "next": "c9"}, indent=2),
    "by id": lambda rows: json.dumps({row["code"]: row for row in rows}),
    "lines": lambda rows: "\n".join(map(json.dumps, rows)),
    "csv": as_csv,
    "tsv": lambda rows: as_csv(rows, "\t"),
    "markdown": as_markdown,
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("oddity", [{"stage": "lost"}, {"grams": 90_000}, {"note": "wet box"}])
def test_the_asked_and_the_unusual_stay_with_the_totals(form, oddity):
    rows = parcels()
    rows[411] |= oddity
    short = cut_records(FORMATS[form](rows), request(question="Where is parcel P277?"))
    assert {"P0", "P277", "P411"} <= set(re.findall(r"P\d+", short))
    assert f"stage: sorted ({600 - ('stage' in oddity)})" in short
    assert 500 < count(short) <= 600


@pytest.mark.parametrize("form", FORMATS)
def test_no_cap_is_passed_and_an_exit_status_survives(form):
    text = f"<returncode>3</returncode>\n<output>\n{FORMATS[form](parcels(80))}\n</output>"
    for max_tokens in range(1, 330, 7):
        short = cut_records(text, request(max_tokens))
        assert short or max_tokens < 200
        assert not short or (count(short) <= max_tokens and short.startswith("<returncode>3<"))


def restored(value, text):
    """A cut with each marker replaced by what it stands for."""
    if not isinstance(value, list | dict):
        return value
    is_list = isinstance(value, list)
    pairs = []
    for key, member in enumerate(value) if is_list else value.items():
        gap = GAP.match(str(member))
        if gap:
            found = json.loads(json_source.items(text, int(gap[1]), int(gap[2] or gap[1]), gap[3] or ""))
            pairs += enumerate(found) if is_list else found.items()
        elif not str(member).startswith("[counts over"):
            pairs.append((key, restored(member, text)))
    return [member for _, member in pairs] if is_list else dict(pairs)


@pytest.mark.parametrize("max_tokens", [200, 500, 2000])
def test_the_markers_stand_for_exactly_what_went(max_tokens):
    value = {"a/b": {f"d{n}": {"depot": f"D{n}", "parcels": parcels(40 + n)} for n in range(20)}, "ok": True}
    text = json.dumps(value, indent=1)
    short = cut_records(text, request(max_tokens, "Is P55 in?"))
    assert restored(json.loads(short), text) == value


def test_a_record_deep_in_another_comes_with_its_owner():
    depots = [{"depot": f"D{n}", "parcels": parcels(100)} for n in range(30)]
    depots[17]["parcels"][60]["code"] = "XK42"
    short = cut(json.dumps(depots), request(question="Who holds XK42?"))
    assert '"D17"' in short
    assert '{"code":"XK42","stage":"sorted","grams":260,"note":null}' in short


def test_one_id_is_found_among_more_records_than_are_ranked():
    assert '"P7013"' in cut(json.dumps(parcels(9000)), request(question="And parcel P7013?"))


def test_numbers_keep_their_spelling():
    row = '{"a":1.10,"b":1E400,"c":12345678901234567890123,"d":-0.0}'
    assert row in cut("[" + ", ".join([row] * 300) + "]", request())


def test_white_space_goes_before_any_record():
    text = json.dumps(parcels(20), indent=8)
    assert json.loads(cut(text, request(count(text) - 1))) == parcels(20)


def test_a_long_string_is_cut_as_what_it_is():
    rows = parcels()
    rows[300]["stage"] = "lost"
    text = json.dumps({"stdout": as_csv(rows), "exit_code": 1})
    value = json.loads(cut(text, request()))
    assert value["exit_code"] == 1
    assert "P300,lost" in value["stdout"]
    assert "in /stdout" in value["stdout"]
    assert json_source.string_at(text, "/stdout") == as_csv(rows)


@pytest.mark.parametrize(
    "text",
    [
        *[write(parcels()) for write in FORMATS.values()],
        json.dumps({"Std Out": as_csv(parcels())}),
        json.dumps({"body": json.dumps({"Rows": parcels()})}),
        json.dumps({"body": json.dumps(parcels())}),
    ],
    ids=[*FORMATS, "table in a string", "mapping in a string", "list in a string"],
)
def test_fetching_each_marker_gives_back_every_record_once(text):
    short = cut(text, request(question="P277"))
    found = set(re.findall(r"P\d+", short))
    for marker in re.findall(r"\[(?:item|line)s? \d[^]]*]", short):
        page = page_of(text, "r", page=None, query=None, range=marker, max_tokens=50_000, count=count)
        codes = set(re.findall(r"P\d+", page))
        assert codes and not codes & found
        found |= codes
    assert len(found) == 600


def test_a_row_of_several_lines_stays_whole_and_lines_are_counted_truly():
    rows = parcels()
    rows[200]["note"] = "torn,\nthen taped"
    text = as_csv(rows)
    lines = text.splitlines(keepends=True)
    short = cut(text, request())
    assert '"torn,\nthen taped"' in short
    short = re.sub(r"\[counts over.*\n", "", short)
    assert re.sub(r"\[lines (\d+)-(\d+) .*\n", lambda gap: "".join(lines[int(gap[1]) - 1 : int(gap[2])]), short) == text


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"2020-01-01 10:00:00,{n:03} INFO started\n" for n in range(500)),
        "".join(f"[{n}] started\n" for n in range(500)),
        "".join(f"build\tcompile\tunit {n}\n" for n in range(500)),
        "".join(f"{n:6}\tx = {n}\n" for n in range(500)),
        "".join(f"On day {n}, it rained.\n" for n in range(500)),
        '{"a": 1}\n' + "Then came a long story.\n" * 300,
        inspect.getsource(csv),
    ],
    ids=["log", "numbered", "job log", "listing", "prose", "quoted", "source"],
)
def test_other_kinds_are_not_claimed(text):
    assert cut_records(text, request()) is None


@pytest.mark.parametrize(
    ("first", "last", "path"), [(0, 1, ""), (3, 2, ""), (9, 9, "/a"), (1, 1, "/b"), (1, 1, "/a/0")]
)
def test_a_range_that_is_not_there_gives_nothing(first, last, path):
    assert json_source.items('{"a": [1, 2]}', first, last, path) is None


def as_plain(rows, delimiter, *, header_end="\n", row_end="\n"):
    """A table from a writer that quotes nothing."""
    lines = [delimiter.join(map(str, row.values())) + row_end for row in rows]
    return delimiter.join(rows[0]) + header_end + "".join(lines)


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize(("opening", "closing"), [(3, 9), (150, 151), (150, 450), (597, 0)])
def test_stray_quotes_hide_no_row_and_give_no_totals(delimiter, opening, closing):
    rows = parcels()
    rows[opening]["note"] = '"fragile'
    rows[closing]["note"] = 'tube of 30"'
    rows[300]["stage"] = "lost"
    short = cut_records(as_plain(rows, delimiter), request())
    assert f"P300{delimiter}lost" in short
    assert "counts over" not in short


@pytest.mark.parametrize("line", ["", "code,stage,grams,note", "P9,sorted", "P9,left, then right,200,"])
def test_a_line_that_may_be_no_record_gives_no_totals(line):
    lines = as_plain(parcels(), ",").splitlines()
    lines.insert(300, line)
    assert "counts over" not in cut_records("\n".join(lines), request())


@pytest.mark.parametrize("delimiter", [",", "\t", ";"])
@pytest.mark.parametrize(("header_end", "row_end"), [("{}\n", "{}\n"), ("\n", "{}\n"), ("{}\n", "\n"), ("\r", "\r")])
def test_however_rows_end_the_rare_one_stays_and_the_rest_can_be_fetched(delimiter, header_end, row_end):
    rows = parcels()
    rows[411]["stage"] = "lost"
    text = as_plain(rows, delimiter, header_end=header_end.format(delimiter), row_end=row_end.format(delimiter))
    short = cut(text, request())
    assert f"P411{delimiter}lost" in short
    assert "counts over all 600 records: stage: sorted (599), lost (1)" in short
    short = re.sub(r"\[counts over.*\n", "", short)
    restored = re.sub(r"\[(.* left out).*\n", lambda gap: part_of(text, "r", gap[1]).text, short)
    assert restored.splitlines() == text.splitlines()
