"""From an ONNX file to tensors, so that the rewrites serve it as they serve a `.pte` file."""
