"""A forked child waits for nothing that another thread of its parent held."""

import multiprocessing
import sys
import threading

import pytest

from assembler import Assembler, caches
from tests.support.samples import loop, spec

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork."),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def finishes_in_a_child(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join(timeout=30)
    child.kill()
    return child.exitcode == 0


class Gate:
    """Holds the first caller inside it, and lets any later one pass."""

    def __init__(self):
        self.entered = threading.Event()
        self.opened = threading.Event()

    def __call__(self, *arguments):
        if not self.entered.is_set():
            self.entered.set()
            self.opened.wait()
        return "Passed."

    def lets_a_child_finish(self, function):
        thread = threading.Thread(target=function)
        thread.start()
        self.entered.wait()
        try:
            return finishes_in_a_child(function)
        finally:
            self.opened.set()
            thread.join()


@pytest.mark.parametrize("store", [None, {}])
def test_a_child_does_not_wait_for_a_summary_that_its_parent_is_writing(store):
    gate = Gate()
    assembler = Assembler(spec(4000), summarize=gate, summaries=store)
    assert gate.lets_a_child_finish(lambda: assembler.assemble({"messages": loop(25)}))


def test_a_child_does_not_wait_for_a_property_that_its_parent_is_computing():
    gate = Gate()

    class Owner:
        value = caches.cached_property(gate)

    assert gate.lets_a_child_finish(lambda: Owner().value)


def test_a_child_can_use_the_caches_that_another_thread_keeps_busy():
    cache = caches.Cache()
    done = threading.Event()

    def keep_busy():
        while not done.is_set():
            cache.put("key", "value", size=0)

    thread = threading.Thread(target=keep_busy)
    thread.start()
    try:
        assert all(finishes_in_a_child(caches.used) for _ in range(10))
    finally:
        done.set()
        thread.join()
