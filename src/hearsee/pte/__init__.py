"""From the bytes of an ExecuTorch program to an ONNX graph for each method."""
