"""The parts of `paddleio.inference`."""
