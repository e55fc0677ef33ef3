"""Quantised tensors in ONNX.

`codes` lowers them. For a file, `placing` then spells them so that runtimes find their integer kernels, and `shields`
so that none loses a rounding. For a Predictor, `kernels` names ONNX Runtime's itself, and `layout` keeps images
channels-last between them. Neither adds a rounding that the program lacks, but for that of a bias.
"""
