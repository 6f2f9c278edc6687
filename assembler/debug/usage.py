"""Sets what a provider billed against what we counted, and against what its cache should have held."""

from __future__ import annotations

from dataclasses import dataclass

from assembler.providers.billing import Usage

# Under this share of our count, the gap is more than a wrong count would explain.
_LEAST_SHARE_EXACT, _LEAST_SHARE_ESTIMATED = 0.8, 2 / 3
_LEAST_GAP = 200  # tokens; a small prompt is mostly framing, which servers differ in


@dataclass(frozen=True, slots=True)
class UsageCheck:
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
    prompt, cached, warnings = usage.prompt, usage.cached, []
    least = min(counted * (_LEAST_SHARE_EXACT if exact else _LEAST_SHARE_ESTIMATED), counted - _LEAST_GAP)
    truncated = 0 < prompt < least and not server_edits
    missed = bool(prompt) and cached < min(expected, expected * prompt / max(1, counted)) / 2
    if not prompt:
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
    error, share = ((counted - prompt) / prompt, cached / prompt) if prompt else (0.0, 0.0)
    return UsageCheck(
        prompt, counted, error, cached, usage.written, share, truncated, expected, missed, tuple(warnings)
    )
