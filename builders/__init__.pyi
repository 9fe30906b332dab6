from .scene import Scene as Scene
from .scene import SceneObject as SceneObject
