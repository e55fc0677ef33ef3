"""Tar, zip and compressed files, read in place."""
