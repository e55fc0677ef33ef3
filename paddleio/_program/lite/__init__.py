"""The programs of Paddle-Lite."""
