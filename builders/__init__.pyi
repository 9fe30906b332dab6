from .annotation import annotate as annotate
from .scene import Scene as Scene
from .scene import SceneObject as SceneObject
from .sources.cameras import read_cameras as read_cameras
from .sources.files import read_scene as read_scene
