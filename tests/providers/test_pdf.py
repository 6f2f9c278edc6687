"""Reading a PDF takes bounded work, and a page that was not read counts as a full one."""

import io

import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from assembler.providers.media import document, page_tokens

WORDS = b"BT /F 9 Tf (six lemons) Tj ET\n"


def count(text):
    return len(text.split())


def padding(size):
    return b"%" + b"x" * size + b"\n"


def dictionary(**members):
    return DictionaryObject({NameObject(f"/{name}"): value for name, value in members.items()})


def pdf(pages, *, form=b"", outer=b"", characters=b""):
    """Pages that may draw the form `/Inner`, or `/Outer`, which may draw that in turn."""
    writer = PdfWriter()

    def stream(data, **members):
        plain = DecodedStreamObject()
        plain.update(dictionary(**members))
        plain.set_data(data)
        return writer._add_object(plain.flate_encode())

    fonts = dictionary(F=dictionary(Subtype=NameObject("/Type1"), ToUnicode=stream(characters)))
    inner = stream(form, Subtype=NameObject("/Form"), Resources=dictionary(Font=fonts))
    nested = stream(outer, Subtype=NameObject("/Form"), Resources=dictionary(XObject=dictionary(Nested=inner)))
    resources = dictionary(Font=fonts, XObject=dictionary(Inner=inner, Outer=nested))
    for contents in pages:
        writer.add_blank_page(600, 800).update(dictionary(Contents=stream(contents), Resources=resources))
    writer.write(file := io.BytesIO())
    return file.getvalue()


def test_ordinary_pages_are_all_read_with_their_forms():
    file = pdf([b"/Outer Do /Inner Do " + WORDS] * 100, form=WORDS, outer=b"/Nested Do")
    assert page_tokens(file, lambda text: text.count("lemons")) == [3] * 100


@pytest.mark.parametrize(
    "file",
    [
        pdf([padding(450_000) + WORDS] * 5),
        pdf([b"/Inner Do " * 9 + WORDS] * 5, form=padding(50_000)),
        pdf([WORDS + b"/Outer Do"] * 5, form=padding(50_000), outer=b"/Nested Do " * 9),
        pdf([WORDS] * 5, characters=padding(450_000)),
    ],
    ids=["pages", "forms", "forms in forms", "fonts"],
)
def test_reading_stops_at_the_bound(file):
    assert page_tokens(file, count) == [2, 2, None, None, None]


def test_one_page_that_is_too_large_leaves_the_others_to_be_read():
    assert page_tokens(pdf([WORDS, padding(3_000_000), WORDS]), count) == [2, None, 2]


@pytest.mark.parametrize(("words", "guess"), [(10, 3000), (5000, 5000)])
def test_a_page_that_was_not_read_counts_as_a_full_page_or_as_the_fullest(words, guess):
    file = pdf([b"BT /F 9 Tf (" + b"lime " * words + b") Tj ET", padding(3_000_000)])
    assert document(file, count) == (2, words + guess, 0)
