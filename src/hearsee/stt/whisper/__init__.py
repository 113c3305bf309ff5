"""Whisper checkpoints as ONNX graphs: building, checking and calling them."""
