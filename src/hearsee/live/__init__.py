"""Captions from a stream of sound, and the places that they go to."""
