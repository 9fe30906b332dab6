"""The models' configurations. Each carries its predicates and classes, so that a checkpoint stands alone."""

from dataclasses import field
from typing import Any, ClassVar

from transformers import Dinov2Config, PreTrainedConfig

from .errors import InputError
from .privacy import PrivateByDefault

FORMAT = "copasg-model/1"
TASK = "scene-graph-generation"
LABEL_MODES = ("thresholded", "exists")
"""The order of the two flags that a model gives for each predicate."""


class SceneGraphConfig(PrivateByDefault, PreTrainedConfig):
    """What all models share.

    predicates: the `name`, `kind` and `reference` of each output, in order.
    classes: the labels that the class head tells apart.
    modality: `rgb` or `depth`.
    backbone_config: the frozen DINOv2, whose weights come from `backbone_name`. `backbone_layers` are the blocks whose
        outputs are joined into the patch features.
    width, blocks, heads: the size of the transformer.
    positive_shares: for each label mode and predicate, the share of positives in the training data.
    balance: positives weigh (negatives / positives) to this power in the flag loss.
    loss_weights: the weight of each term of the loss.
    """

    _auto_class: ClassVar = "AutoConfig"
    sub_configs: ClassVar = {"backbone_config": Dinov2Config}

    format: str = FORMAT
    predicates: list[dict[str, str]] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    modality: str = "rgb"
    backbone_name: str | None = "facebook/dinov2-small"
    backbone_config: Any = None
    backbone_layers: list[int] = field(default_factory=lambda: [8, 12])
    positive_shares: list[list[float]] | None = None
    width: int = 128
    blocks: int = 3
    heads: int = 4
    balance: float = 0.5
    loss_weights: dict[str, float] = field(default_factory=dict)

    default_loss_weights: ClassVar[dict[str, float]] = {"flags": 0.8, "classes": 0.2, "angle": 0.15, "distance": 0.1}

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format != FORMAT:
            raise InputError(f"This version of copasg reads models of the format {FORMAT!r}, not {self.format!r}.")
        if self.modality not in ("rgb", "depth"):
            raise InputError(f"`modality` must be 'rgb' or 'depth', not {self.modality!r}.")
        if unknown := sorted(set(self.loss_weights) - set(self.default_loss_weights)):
            raise InputError(
                f"There is no loss {unknown[0]!r}. The losses are: {', '.join(self.default_loss_weights)}."
            )
        if self.width % (4 * self.heads):
            raise InputError(f"`width` must be a multiple of four times `heads`, and {self.width} is not.")
        self.loss_weights = self.default_loss_weights | self.loss_weights
        if isinstance(self.backbone_config, dict):
            self.backbone_config = Dinov2Config(**self.backbone_config)
        super().__post_init__(**kwargs)

    @property
    def predicate_names(self) -> list[str]:
        return [predicate["name"] for predicate in self.predicates]

    @property
    def feature_size(self) -> int:
        return self.backbone_config.hidden_size * len(self.backbone_layers)


class DSFormerConfig(SceneGraphConfig):
    """The defaults are the paper's size.

    token_grid: the rows and columns of patch tokens, to which the backbone's features are pooled.
    training_pairs: how many ordered pairs of each view a training step samples.
    role_gain: the length of the vectors that mark subject, object and background. Longer ones speed up short runs.
    """

    model_type = "copasg_dsformer"

    balance: float = 1.0
    width: int = 384
    blocks: int = 4
    heads: int = 8
    token_grid: list[int] = field(default_factory=lambda: [15, 15])
    training_pairs: int = 16
    role_gain: float = 1.0


class OnePassConfig(SceneGraphConfig):
    """Widths of a patch, a point, an object and a pair, and the number of blocks in each round among the objects.

    feature_dropout: the share of the backbone's channels that a training view loses.
    hide_intrinsics: the share of training views that go without their intrinsics.
    mirror_average: predict each view as it is and mirrored, and average the two.
    """

    model_type = "copasg_onepass"

    patch_width: int = 128
    point_width: int = 64
    width: int = 192
    pair_width: int = 128
    blocks: int = 2
    heads: int = 6
    feature_dropout: float = 0.2
    hide_intrinsics: float = 0.4
    mirror_average: bool = True

    default_loss_weights: ClassVar[dict[str, float]] = {
        **SceneGraphConfig.default_loss_weights,
        "flags": 4.0,
        "angle_error": 4.0,
        "distance_error": 1.0,
        "gravity": 3.0,
        "focal": 1.0,
        "camera_height": 0.5,
        "depth": 3.0,
        "normals": 1.0,
        "axis": 0.5,
        "facing": 0.5,
        "extent": 1.0,
        "doubt": 0.1,
    }


class BoxesConfig(SceneGraphConfig):
    """The baseline that sees only the objects' 2D boxes. It has no backbone."""

    model_type = "copasg_boxes"

    backbone_name: str | None = None
    pair_width: int = 128

    default_loss_weights: ClassVar[dict[str, float]] = {
        **SceneGraphConfig.default_loss_weights,
        "flags": 4.0,
        "angle_error": 4.0,
        "distance_error": 1.0,
    }
