"""Saving tensors without harm to what lies at the target."""
