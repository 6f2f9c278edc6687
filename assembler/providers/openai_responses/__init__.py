"""OpenAI Responses, where one reply is a run of items."""
