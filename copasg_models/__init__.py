"""Models that predict scene graphs. Importing this package registers them with the Auto classes of `transformers`."""

from copasg_models.checkpoints import RELEASED, load_model, load_pipeline, new_model, save_checkpoint
from copasg_models.configuration_copasg import BoxesConfig, DSFormerConfig, OnePassConfig
from copasg_models.modeling_boxes import BoxesModel
from copasg_models.modeling_dsformer import DSFormerModel
from copasg_models.modeling_onepass import OnePassModel
from copasg_models.pipeline_copasg import SceneGraphPipeline
from copasg_models.processing_copasg import SceneGraphProcessor

__all__ = [
    "RELEASED",
    "BoxesConfig",
    "BoxesModel",
    "DSFormerConfig",
    "DSFormerModel",
    "OnePassConfig",
    "OnePassModel",
    "SceneGraphPipeline",
    "SceneGraphProcessor",
    "load_model",
    "load_pipeline",
    "new_model",
    "save_checkpoint",
]
