"""Programs in the one form that all of them are read into."""
