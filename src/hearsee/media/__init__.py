"""Audio in, files out."""
