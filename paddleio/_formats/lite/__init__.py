"""The files of Paddle-Lite."""
