"""Training checkpoints, whole and in parts."""
