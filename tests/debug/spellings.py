"""What a search must find and what it must not, in Python and on the page alike."""

import json
import unicodedata

SAID = 'Zoë said "é/ß" 🙂 in C:\\new\nat <Noon>'

# A text, and a phrase that is in it.
FOUND = [
    ("Refunds take\r\n  five\u00a0DAYS.", "refunds take five days"),
    (json.dumps(SAID), SAID),
    (json.dumps(json.dumps({"said": SAID})), SAID),
    (json.dumps(SAID, ensure_ascii=False), SAID.upper()),
    (json.dumps("ÉCOLE ПРИВЕТ"), "école привет"),
    (SAID, json.dumps(SAID)[1:-1]),
    (unicodedata.normalize("NFD", "Crème brûlée"), "CRÈME BRÛLÉE"),
    (json.dumps(unicodedata.normalize("NFD", "Crème")), "crème"),
    ("Crème", unicodedata.normalize("NFD", "crème")),
    ("Hauptstraße 4", "HAUPTSTRASSE"),
    ("HAUPTSTRASSE 4", "Hauptstraße"),
    ("İstanbul", "istanbul"),
    ("Diyarbakır", "diyarbakır"),
    ("ΟΔΟΣ", "οδος"),
    ("It\u2019s a \u201cnon\u2011issue\u201d", 'it\'s a "non-issue"'),
    ('{"path":"a","lines":[1,2]}', '"path": "a", "lines": [ 1, 2 ]'),
    ('{\n  "path": "a"\n}', '{"path":"a"}'),
    ("https:\\/\\/example.com\\/a \\u003Cb\\u003e", "https://example.com/a <b>"),
    ("C:\\new\\table", "new"),
    ("C:\\new\\table", "c:\\new\\table"),
    ("a.*(b)+[c]^$|?", "a.*(b)+[c]^$|?"),
    ("退款需要五天", "需要"),
    ("5 \u212b wide", "5 \u212b"),
    (json.dumps("İstanbul Straße"), "istanbul strasse"),
    ("It is $50.", "$50"),
    ("It is $50.00, not $500.", "$50"),
    ("[12345,678,9]", "12345"),
    (json.dumps("EUR\u00a0500"), "500"),
    ("Take 1, 500 or 2. 600 will do.", "500 or 2"),
    ("FAILED: no oven ⏎ in bay 12", "no oven\nin bay 12"),
    ("bake(baker=Ann Lee, bay=12) → done", '"baker": "Ann Lee", "bay": 12'),
    ("The rye is in the oven.", "…rye is in…"),
    ("bake(baker=Ann Lee, bay=12) → done", '{"baker": "Ann Lee", "bay": 12}'),
    ("task(look) → The oven is cold.\n > The rye is raw.", "The oven is cold.\nThe rye is raw."),
    ("task(look) → The oven is cold.\n > The rye is raw.", "cold. > The rye"),
    ("[100,200]", "[100, 200]"),
    ("[100, 200]", "[100,200]"),
    ("[100,200] for $1,500", "[100, 200] for $1,500"),
    ("[100,200]", "200"),
    ("rye, 500 g", ", 500 g"),
    ("\u202bשלום\u200f עולם\u202c and hy\u00adphen", "שלום עולם and hyphen"),
]

# A text, and a phrase that is not in it.
NOT_FOUND = [
    ("It has keys.", "ask"),
    ("notable", "no table"),
    ("abc", "a.c"),
    ("x >= 5", "x = 5"),
    ("resume", "résumé"),
    ("It is $500.", "$50"),
    ("It is $50.99.", "$50"),
    ("It is $50,000.", "$50"),
    ("It is 1,500 or 0.500 or 2500.", "500"),
    ("bake(bay=125)", "bay=12"),
    ("é" * 80, "é" * 60 + "x"),
    ('\\\\\\"' * 80, '\\"' * 60 + "x"),
]

# A text, a phrase, and the part of the text that matches.
SPANS = [
    ("Refunds  take\n  five DAYS.", "take five days", "take\n  five DAYS"),
    ("It is $500, not $50.", "$50.", "$50."),
    ("From [100, 200] on", "100,200", "100, 200"),
    ('{"city": "Stra\\u00dfe 4", "n": 1}', "strasse 4", "Stra\\u00dfe 4"),
    ('{"a": "one\\ntwo \\u00e9cole"}', "école", "\\u00e9cole"),
]
