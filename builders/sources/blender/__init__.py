"""Blender, which runs in an environment of its own, and the meshes and materials that its `scripts` save."""
