"""Bytes wherever they lie: files, memory, archives and URLs."""
