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
]

# A text, and a phrase that is not in it.
NOT_FOUND = [
    ("It has keys.", "ask"),
    ("notable", "no table"),
    ("abc", "a.c"),
    ("resume", "résumé"),
    # These would not end if two spellings of a character matched the same text.
    ("é" * 80, "é" * 60 + "x"),
    ('\\\\\\"' * 80, '\\"' * 60 + "x"),
]
