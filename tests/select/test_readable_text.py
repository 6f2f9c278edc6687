"""A page's readable text may leave things out, but never changes what the page says."""

import re

import pytest

from assembler.select import cutting
from assembler.select.cutting import CutRequest
from assembler.select.markup import readable_text

TABLES = {
    "<tr><td rowspan=2>Oslo<td>May<tr><td>June<tr><td>Rome<td>July": "| Oslo | May |\n| Oslo | June |\n| Rome | July |",
    "<tr><td>a<td rowspan=2>b<td>c<tr><td>d<td>e": "| a | b | c |\n| d | b | e |",
    "<tr><td>a<td>b<td rowspan=2>c<tr><td>d": "| a | b | c |\n| d |  | c |",
    "<tr><td colspan=2 rowspan=2>a<td>b<tr><td>c": "| a | a | b |\n| a | a | c |",
    "<tr><td colspan=3>Fruit<tr><td>a<td>b<td>c": "| Fruit |\n| a | b | c |",
    "<tr><td rowspan=0>a<td>b<tr><td>c<tr><td>d": "| a | b |\n| a | c |\n| a | d |",
    "<thead><tr><th rowspan=5>a<th>b</thead><tbody><tr><td>c<td>d": "| a | b |\n| c | d |",
    "<tr><td rowspan=x colspan=-2>a<td>b<tr><td>c<td>d": "| a | b |\n| c | d |",
    "<tr><td>a|b<td>1<br>250": "| a\\|b | 1; 250 |",
    "<tr><td hidden>a<td style='visibility:hidden'>b<td>c": "|  | c |",
    "<tr><td rowspan=2>a<td><table><tr><td>b</table><tr><td>c": "| a | \\| b \\| |\n| a | c |",
}
PAGES = {
    "<p hidden>Closed<p>Open": "Open",
    "<div style='color:red; DISPLAY : None !important'><p>Closed</div>Open": "Open",
    "<dialog>Closed</dialog><dialog open>Open</dialog>": "Open",
    "<p class=x>Closed<p id=y>Shut<p>Open</p><style>/* a */ .x, #y { display: none }</style>": "Open",
    "<p style='opacity: 0'>Closed<p style='opacity: 0.9'>Open": "Open",
    "<style>.t.on{display:block}.t{display:none}</style><p class=t>Closed<p class='t on'>Open": "Open",
    "<style>@media print { p { display: none } } nav p { display: none }</style><p>Open": "Open",
    "<p class=d-none>Closed<p class='hidden md:block'>Open": "Open",
    "<noscript><style>p { display: none }</style></noscript><p>Open": "Open",
    "<style>del { text-decoration: none }</style><del>8</del>": "~~8~~",
    "<body style='display:none'>Open": "Open",
    "<video>It cannot be played.</video>Open": "Open",
    "<strike>8</strike> <span style='text-decoration-line: line-through'>7</span> 6": "~~8~~ ~~7~~ 6",
    "<del><p>Monday<p>Tuesday</p></del>": "~~Monday~~\n~~Tuesday~~",
    "<s>We open. We close.</s>": "~~We open.~~ ~~We close.~~",
    "<pre>x = <del>1</del>2<sup>8</sup><i hidden>0</i></pre>": "```\nx = ~~1~~2^{8}\n```",
    "<pre>```</pre>": "````\n```\n````",
    "17<sub>8</sub> and 2<sup>n+1</sup>5": "17_{8} and 2^{n+1}5",
    "4<span style='vertical-align:super'>2</span>": "4^{2}",
    "<span>12</span><span>50</span> and <b>4</b>04": "12 50 and 404",
    "<center>1</center><center>2</center>": "1\n2",
    "<math><mfrac><mn>3</mn><mn>4</mn></mfrac></math>": "(formula: left out)",
    "<math alttext='3/4'><mn>3</mn><mn>4</mn></math>": "(formula: 3/4)",
    "<ol><li>a<li value=7>b<li hidden>c<li>d</ol>": "1. a\n7. b\n8. d",
    "<ol reversed start=3><li>a<li>b</ol>": "3. a\n2. b",
    "<ol reversed><li>a</ol><ol type=i><li>b</ol>": "- a\n- b",
    "<input type=checkbox>Milk<input type=checkbox checked>Tea": "[ ] Milk [x] Tea",
    "<select><option>S<option selected>M</select><input value=3><input type=hidden value=9>": "S; M (selected); [3]",
}


@pytest.mark.parametrize(("rows", "text"), TABLES.items())
def test_each_cell_stays_in_its_column(rows, text):
    assert readable_text(f"<table>{rows}</table>") == text


@pytest.mark.parametrize(("page", "text"), PAGES.items())
def test_the_text_says_what_the_page_shows(page, text):
    assert readable_text(page) == text


def test_the_paragraphs_of_a_large_cell_do_not_become_columns():
    assert "|" not in readable_text(f"<table><tr><td><p>{'a' * 900}<p>{'b' * 900}<td>c</table>")


def test_a_tag_that_is_never_closed_neither_repeats_nor_reorders_cells():
    assert re.findall(r"\d", readable_text("<table><tr><td><code>1<td><code>2<tr><td>3<td>4</table>")) == list("1234")


def test_spans_cannot_make_the_text_far_longer_than_the_page():
    page = f"<table><tr><td colspan=999999 rowspan=0>{'a' * 90}" + "<tr><td>b" * 2000
    assert len(readable_text(page)) < 12 * len(page)


def test_a_sentence_that_is_kept_alone_is_still_struck_out():
    terms = " ".join(f"Clause {n} is about storage." for n in range(200))
    page = f"<!doctype html><del>{terms} Refunds take a week. {terms}</del>"
    short = cutting.cut(page, CutRequest(200, lambda text: len(text) // 4, "id: m1", question="refunds"))
    assert "~~Refunds take a week.~~" in short


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (".offer .old { text-decoration: line-through }", "~~$5~~ $4"),
        ("div.offer p .old { display: none }", "$4"),
        (".old { display: none } .offer .old { display: inline }", "$5 $4"),
        (".other .old, p .offer .old, .old .old { display: none }", "$5 $4"),
    ],
)
def test_a_rule_may_name_the_ancestors_of_an_element(rules, expected):
    page = f'<style>{rules}</style><div class="offer"><p><span class="old">$5</span> $4</p></div>'
    assert readable_text(page) == expected


def test_cents_in_an_element_of_their_own_do_not_join_the_price():
    assert readable_text('<p>$5<span class="cents">99</span></p>') == "$5 99"
