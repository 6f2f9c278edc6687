"""What differs among the models behind Converse."""

from __future__ import annotations

from assembler.tokens import Model


def is_claude(model: Model) -> bool:
    """Whether it is one of Anthropic's models."""
    return model.family == "claude"


def is_nova(model: Model) -> bool:
    """Whether it is one of Amazon's Nova models."""
    return "amazon.nova" in model.name


def takes_cache_points(model: Model) -> bool:
    """Whether Bedrock caches its prompts at cache points. Any other model refuses a request that holds one."""
    if is_claude(model):
        return model.version >= 3.7 or (model.version == 3.5 and "haiku" in model.name)
    return is_nova(model)


def takes_cache_lifetime(model: Model) -> bool:
    """Whether a cache point may say how long it lasts."""
    return is_claude(model) and model.version >= 4.5
