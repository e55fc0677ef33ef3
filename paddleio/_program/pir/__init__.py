"""The JSON programs of Paddle 3."""
