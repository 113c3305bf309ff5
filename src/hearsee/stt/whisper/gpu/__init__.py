"""Whisper on a GPU: float16 graphs, whose caches stay on the device."""
