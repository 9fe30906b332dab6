"""Scripts that run in Infinigen's environment, which has bpy and NumPy 1 and none of our packages.

`python -m blender.NAME JOB.json` runs one. They import each other relatively, and talk to us only through files.
"""
