"""What is worked out about a user's scene before it is measured, asked about or placed in."""

from copasg_builders.geometry.levelling import levelled
from copasg_builders.scene import Scene
from copasg_builders.sources.objects.fronts import with_estimated_fronts


def prepared(scene: Scene) -> Scene:
    """The scene turned level, with estimates for unknown fronts. Preparing it again changes nothing."""
    return with_estimated_fronts(levelled(scene))
