"""The parts of `paddleio.lite`."""
