"""What a room's surfaces and furniture look like: colours, textures and materials."""
