"""Programs as ONNX, for a file or for ONNX Runtime."""
