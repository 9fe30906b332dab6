"""The steps of a recipe. Each puts one kind of thing in the room, and its result is true if it placed anything."""
