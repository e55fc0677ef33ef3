"""The normal form, which every pass and back end takes."""
