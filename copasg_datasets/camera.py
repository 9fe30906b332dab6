"""A pinhole camera in OpenCV's convention: x right, y down, z forward."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from copasg_datasets.errors import InputError

UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True, eq=False)
class Camera:
    """`intrinsic` is (3, 3) in pixels and `extrinsic` (3, 4) from world to camera.

    As in OpenCV, the centre of the pixel in column i and row j is at (i, j), so the image's centre is at
    ((width - 1) / 2, (height - 1) / 2).
    """

    intrinsic: np.ndarray
    extrinsic: np.ndarray
    width: int
    height: int

    @classmethod
    def looking_at(
        cls,
        position: ArrayLike,
        target: ArrayLike,
        fov: float = 60.0,
        width: int = 640,
        height: int = 480,
        up: ArrayLike | None = None,
    ) -> Self:
        """A camera with a horizontal field of view of `fov` degrees, whose image has `up` at its top.

        `up` defaults to +Z, or to +Y for a camera that looks straight up or down.
        """
        eye = np.asarray(position, float)
        forward = np.asarray(target, float) - eye
        if not np.linalg.norm(forward) > 0:
            raise InputError("A camera cannot look at its own position.")
        forward /= np.linalg.norm(forward)
        if up is None:
            up = UP if np.hypot(*forward[:2]) > 1e-6 else (0.0, 1.0, 0.0)
        right = np.cross(forward, np.asarray(up, float))
        if not np.linalg.norm(right) > 1e-9:
            raise InputError("A camera's 'up' must differ from the direction in which it looks.")
        right /= np.linalg.norm(right)
        rotation = np.stack([right, np.cross(forward, right), forward])
        focal = width / 2 / np.tan(np.radians(fov) / 2)
        intrinsic = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
        return cls(intrinsic, np.column_stack([rotation, -rotation @ eye]), width, height)

    @property
    def rotation(self) -> np.ndarray:
        """(3, 3); its rows are the camera's right, down and forward axes in the world."""
        return self.extrinsic[:, :3]

    @property
    def position(self) -> np.ndarray:
        """(3,) in the world."""
        return -self.rotation.T @ self.extrinsic[:, 3]

    @property
    def level_forward(self) -> np.ndarray:
        """The (3,) unit forward axis, levelled, in a Z-up world.

        Looking straight down it is the top of the image, and looking straight up the bottom: where the levelled axis
        of a camera that tilts that far ends up.
        """
        _, down, forward = self.rotation
        if np.hypot(*forward[:2]) <= 1e-6:
            forward = down * np.sign(forward[2])
        return np.array([*forward[:2], 0.0]) / np.hypot(*forward[:2])

    def unproject(self, depth: np.ndarray) -> np.ndarray:
        """The (H, W, 3) world points of an (H, W) map of distances along the camera's z, in the world's unit."""
        rows, columns = np.indices(depth.shape)
        rays = np.stack([columns, rows, np.ones_like(rows)], axis=-1) @ np.linalg.inv(self.intrinsic).T
        return (rays * depth[..., None]) @ self.rotation + self.position

    def to_dict(self) -> dict[str, Any]:
        return {
            "intrinsic": self.intrinsic.tolist(),
            "extrinsic": self.extrinsic.tolist(),
            "width": self.width,
            "height": self.height,
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        intrinsic, extrinsic = np.array(data["intrinsic"], float), np.array(data["extrinsic"], float)
        return cls(intrinsic.reshape(3, 3), extrinsic.reshape(3, 4), int(data["width"]), int(data["height"]))
