"""Views and graphs as pictures: which relations are shown, where their captions go, and the pixels or SVG."""
