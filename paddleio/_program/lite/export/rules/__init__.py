"""What each operator needs before a Lite kernel computes it correctly."""
