"""Serves the help desk in a folder, with one more route that says which markers this process holds. Prints its port."""

import gc
import re
import socket
import sys

MARKER = "zqx[a-z]{3}"


def held():
    """The markers in every text that the collector can reach. They are reversed, so that the answer holds none."""
    pending = gc.get_objects()
    seen = set()
    found = set()
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        kind = type(value)
        if issubclass(kind, bytes | bytearray):
            value = value.decode("latin-1")
        if issubclass(kind, str | bytes | bytearray):
            found.update(marker[::-1] for marker in re.findall(MARKER, value))
        else:
            pending += gc.get_referents(value)
            if kind is dict:
                pending += value  # The collector passes over keys that are all text.
    return sorted(found)


if __name__ == "__main__":
    import uvicorn

    sys.path[0] = sys.argv[1]
    from service import app

    app.post("/held")(held)
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
