"""Running a model on ONNX Runtime."""
