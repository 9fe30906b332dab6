"""Where scenes come from. Every source returns a `Scene`."""
