"""Gemini's generateContent, in the shape that its SDK takes."""
