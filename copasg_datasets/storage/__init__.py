"""A dataset on disk: its schema, shards, rows and card, and the ways to read and export them."""
