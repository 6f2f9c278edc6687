"""The kinds of text that are each cut in their own way. A new kind is one module in this folder, which has:

- `ORDER`, a number. Kinds are asked in this order, so the stricter a kind's test of a text is, the lower its number.
- `cut(text, request)`, which gives the text within `request.max_tokens`, or None if the text is not of its kind.
"""
