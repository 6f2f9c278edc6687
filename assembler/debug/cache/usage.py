"""Sets what a provider billed against what we counted, and against what its cache should have held."""

from __future__ import annotations

from dataclasses import dataclass

from assembler.providers.meter import Usage

# Under this share of our count, the gap is more than a wrong count would explain.
_MIN_SHARE_EXACT = 0.8
_MIN_SHARE_ESTIMATED = 2 / 3
_MIN_GAP = 200  # In tokens. A small prompt is mostly framing, which servers differ in.


@dataclass(frozen=True, slots=True)
class UsageCheck:
    """A reply's usage beside what we expected of it."""

    prompt: int
    """The prompt's real size, with its cached part."""
    counted: int
    error: float
    """By what share of the real size our count was over. It is negative when we counted too few."""
    cached: int
    written: int
    cached_share: float
    truncated: bool
    """The server saw so much less than was sent that it must have cut the prompt."""
    expected_cached: int
    """What the previous request should have left in the cache for this one."""
    cache_missed: bool
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        sizes = f"{self.prompt:,} prompt tokens, counted as {self.counted:,} ({self.error:+.1%})"
        return " ".join([f"{sizes}; {self.cached_share:.0%} cached.", *self.warnings])


def check(usage: Usage, counted: int, exact: bool, server_edits: bool, expected: int) -> UsageCheck:
    """`server_edits` is whether the request itself asked the server to shorten it."""
    prompt = usage.prompt
    cached = usage.cached
    min_share = _MIN_SHARE_EXACT if exact else _MIN_SHARE_ESTIMATED
    min_prompt = min(counted * min_share, counted - _MIN_GAP)
    truncated = 0 < prompt < min_prompt and not server_edits
    # What is due shrinks with the prompt, where the server saw fewer tokens than we counted.
    due = min(expected, expected * prompt / max(1, counted))
    missed = cached < due / 2

    warnings = []
    error = 0.0
    cached_share = 0.0
    if prompt:
        error = (counted - prompt) / prompt
        cached_share = cached / prompt
    else:
        warnings.append("The server reported no prompt tokens, so nothing could be checked.")
    if truncated:
        warnings.append(
            f"The server saw {prompt:,} of about {counted:,} tokens, so it truncated the prompt. "
            "Raise the server's context length, or lower `window` to match it."
        )
    if missed:
        warnings.append(
            f"About {expected:,} tokens repeated the previous request, but {cached:,} came from the cache. "
            "The entry may have expired, or a gateway may have changed the request or sent it to another server."
        )
    return UsageCheck(
        prompt=prompt,
        counted=counted,
        error=error,
        cached=cached,
        written=usage.written,
        cached_share=cached_share,
        truncated=truncated,
        expected_cached=expected,
        cache_missed=missed,
        warnings=tuple(warnings),
    )
