"""Relations between meshes: angles, distances and support."""
