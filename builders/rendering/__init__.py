"""Cameras and the views that they see."""
