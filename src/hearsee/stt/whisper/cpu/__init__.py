"""Whisper on the CPU: int8 graphs, whose caches are arrays that they update in place."""
