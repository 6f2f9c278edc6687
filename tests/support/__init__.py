"""Stand-ins for the providers, and conversations to send them. Nothing here imports the library under test."""

APIS = ("openai-chat", "openai-responses", "anthropic", "gemini")
