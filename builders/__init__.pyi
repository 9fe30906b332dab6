from .annotation import annotate as annotate
from .pipeline.building import BuildError as BuildError
from .pipeline.building import build as build
from .pipeline.scene_rows import scene_from_row as scene_from_row
from .scene import Scene as Scene
from .scene import SceneObject as SceneObject
from .sources.cameras import read_cameras as read_cameras
from .sources.files import read_scene as read_scene
