"""From Paddle's operators to primitives."""
