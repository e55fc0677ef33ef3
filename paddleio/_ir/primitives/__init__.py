"""The few operators, spelt as in ONNX, by which all of Paddle's are defined."""
