"""Inference sessions, the compile cache and helpers that build graphs."""
