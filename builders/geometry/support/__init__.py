"""The predicate `on`: exact contacts, the footing of what is sunk or floats, and the choice between them."""
