"""One folder for each released model: its card, its configuration and its trained weights."""
