"""The steps of a recipe. Each puts one kind of thing in the room, and returns whether it placed anything."""
