"""The providers' APIs: reading their histories, writing requests that they accept, and counting what they bill."""

from assembler.providers.intake import prepare
from assembler.providers.registry import PROVIDERS, Provider, codec_for, detect, provider_for

__all__ = ["PROVIDERS", "Provider", "codec_for", "detect", "prepare", "provider_for"]
