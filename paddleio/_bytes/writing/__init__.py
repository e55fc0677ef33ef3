"""Saves that take one step."""
