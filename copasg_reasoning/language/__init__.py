"""From plain words to queries and placement expressions."""
