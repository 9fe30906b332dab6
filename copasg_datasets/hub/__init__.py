"""Uploading to the Hugging Face Hub, without torch: what a repository holds, and how it gets there."""
