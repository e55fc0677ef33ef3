"""Converting any readable format to any writable one."""
