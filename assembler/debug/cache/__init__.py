"""What a provider's prompt cache makes of requests: where one stops repeating another, why, and at what cost."""
