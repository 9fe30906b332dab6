"""What is worked out about a user's scene before it is measured, asked about or placed in."""

from copasg_builders.geometry.levelling import levelled
from copasg_builders.scene import Scene


def prepared(scene: Scene) -> Scene:
    """The scene turned level. Preparing it again changes nothing."""
    return levelled(scene)
