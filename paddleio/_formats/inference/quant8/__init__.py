"""paddle-mobile's 8-bit weights."""
