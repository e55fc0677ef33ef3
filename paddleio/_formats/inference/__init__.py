"""Inference models: a program and the records of its weights."""
