"""Scores for predicted scene graphs."""
