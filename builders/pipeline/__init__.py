"""From many scenes to one dataset folder."""
