"""What Anthropic's cache sees of deferred tools."""

from assembler.providers import provider_for


def test_a_deferred_tool_is_no_part_of_the_prefix():
    loaded = {"name": "ping", "input_schema": {"type": "object"}}
    deferred = loaded | {"name": "book_flight", "defer_loading": True}
    blocks = provider_for("anthropic").cache.tool_blocks([deferred, loaded])
    assert [(block.path, block.tool_name) for block in blocks] == [("tools[1]", "ping")]
