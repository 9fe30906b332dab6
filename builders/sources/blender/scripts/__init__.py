"""Scripts that run in Blender's or Infinigen's environment, which has bpy and NumPy and none of our packages.

They import each other relatively. Each `main` takes and returns only Python's own types, and saves meshes in files.
"""
