"""Infinigen's own Python environment."""

from copasg_builders.sources.worker import BlenderError as BlenderError
from copasg_builders.sources.worker import Worker

VERSION = "1.15.5"

# Infinigen's own pin of scikit-image has no wheel, and takes over ten minutes to compile; it runs on a later one.
REQUIREMENTS = (
    *("bpy==4.2.0", "coacd", "geomdl", "gin_config", "imageio<2.32", "matplotlib", "networkx", "numpy<2"),
    *("opencv-python<4.9", "OpenEXR", "pandas", "psutil", "python-fcl", "rtree", "scikit-image<0.22"),
    *("scikit-learn<1.4", "scipy", "shapely<=2.0.5", "submitit", "tqdm", "trimesh<3.23"),
)

_INSTALLS = ("--only-binary", ":all:", *REQUIREMENTS), ("--no-deps", f"infinigen=={VERSION}")
INFINIGEN = Worker("infinigen", VERSION, "2 GB", _INSTALLS, "bpy, cv2")

location, check, install, run_script = INFINIGEN.location, INFINIGEN.check, INFINIGEN.install, INFINIGEN.run_script
