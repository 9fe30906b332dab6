"""Loading a model as a pipeline. Importing this registers the task and all our models with `transformers`."""

from pathlib import Path
from typing import Any

from transformers import AutoModel
from transformers.pipelines import PIPELINE_REGISTRY

from copasg_datasets.devices import best_device
from copasg_models.checkpoints import RGB_MODEL, load_model
from copasg_models.modeling.configuration_copasg import TASK
from copasg_models.modeling.pipeline_copasg import SceneGraphPipeline

PIPELINE_REGISTRY.register_pipeline(TASK, SceneGraphPipeline, pt_model=AutoModel, type="image")


def load_pipeline(name: str | Path = RGB_MODEL, **options: Any) -> SceneGraphPipeline:
    """The `scene-graph-generation` pipeline of a model that `load_model` finds, by default on a GPU if there is one."""
    model, processor = load_model(name)
    options.setdefault("device", best_device())
    return SceneGraphPipeline(model, image_processor=processor, task=TASK, **options)
