"""Supertonic 3, from the makers' ONNX files or from an ExecuTorch bundle."""
