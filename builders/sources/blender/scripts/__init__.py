"""Scripts that run in Blender's or Infinigen's environment, which has bpy and NumPy and none of our packages.

They import each other relatively, and talk to us only through files.
"""
