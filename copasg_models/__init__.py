"""Models that predict scene graphs. Importing this package registers them with the Auto classes of `transformers`."""

from copasg_models.checkpoints import RELEASED, load_model, load_pipeline, new_model, save_checkpoint
from copasg_models.inference.fusion import fuse
from copasg_models.inference.segmenter import load_segmenter
from copasg_models.modeling.configuration_copasg import (
    BoxesConfig,
    DSFormerConfig,
    MotifsConfig,
    OnePassConfig,
    VCTreeConfig,
)
from copasg_models.modeling.modeling_boxes import BoxesModel
from copasg_models.modeling.modeling_dsformer import DSFormerModel
from copasg_models.modeling.modeling_motifs import MotifsModel
from copasg_models.modeling.modeling_onepass import OnePassModel
from copasg_models.modeling.modeling_vctree import VCTreeModel
from copasg_models.modeling.pipeline_copasg import SceneGraphPipeline
from copasg_models.modeling.processing_copasg import SceneGraphProcessor
from copasg_models.prediction import Prediction, arrays_of, predict

__all__ = [
    "RELEASED",
    "BoxesConfig",
    "BoxesModel",
    "DSFormerConfig",
    "DSFormerModel",
    "MotifsConfig",
    "MotifsModel",
    "OnePassConfig",
    "OnePassModel",
    "Prediction",
    "SceneGraphPipeline",
    "SceneGraphProcessor",
    "VCTreeConfig",
    "VCTreeModel",
    "arrays_of",
    "fuse",
    "load_model",
    "load_pipeline",
    "load_segmenter",
    "new_model",
    "predict",
    "save_checkpoint",
]
