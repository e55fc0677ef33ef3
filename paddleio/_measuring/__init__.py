"""What each of a model's own operators costs: in parameters and arithmetic, and in time."""
