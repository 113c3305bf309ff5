"""A graph of tensors with symbolic sizes, whatever file it came from: building it, rewriting it and writing it."""
