"""What the desk keeps about its customers, in files that all its workers share, and how one customer is erased."""

import asyncio
import gc
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from assembler import caches
from assembler.inspect import erase

DATA = Path(__file__).parent / "data"
LATEST_ERASURE = "latest-erasure"  # the file of a random stamp, which names nobody


class Folder:
    """A store with a file for each key. Workers may share it, because a file appears only when it is whole."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def get(self, key: str) -> bytes | None:
        try:
            return (self._path / key).read_bytes()
        except FileNotFoundError:
            return None

    def __setitem__(self, key: str, value: str | bytes) -> None:
        self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self._path / f".{uuid.uuid4()}"
        draft.write_bytes(value.encode() if isinstance(value, str) else value)
        draft.replace(self._path / key)


def folder_of(shop: str, customer: str) -> Path:
    """Where a customer's notes, summaries and vectors are."""
    return DATA / "customers" / shop / customer


def erase_customer(shop: str, customer: str) -> int:
    """Remove a customer's files and logged calls, and tell the workers. Says how many calls there were."""
    with suppress(FileNotFoundError):
        shutil.rmtree(folder_of(shop, customer))
    calls = sum(erase(log, labels={"shop": shop, "customer": customer}) for log in DATA.glob("calls.jsonl*"))
    Folder(DATA)[LATEST_ERASURE] = str(uuid.uuid4())
    return calls


async def forget_after_erasures(forget: Callable[[], None]) -> None:
    """Each worker runs this, since only one of them gets the request to erase. `forget` drops what the app holds."""
    seen = None
    while True:
        latest = await asyncio.to_thread(Folder(DATA).get, LATEST_ERASURE)
        if latest != seen:
            seen = latest
            forget()
            caches.clear()
            gc.collect()
        await asyncio.sleep(0.5)
