"""What a model's repository on the Hugging Face Hub holds: a checkpoint and its card."""

import re
from pathlib import Path
from typing import Any

from copasg_datasets.hub.repositories import CARD, Contents, Files, join_card, read_card, shown_pictures
from copasg_models.checkpoints import RELEASED, load_any, save_checkpoint
from copasg_models.modeling.configuration_copasg import TASK
from copasg_models.modeling.modeling_copasg import BackboneModel, SceneGraphModel


def model_contents(folder: Path, repo_id: str, checkpoint: Path) -> Contents:
    """The model in `folder`, saved anew in the empty folder `checkpoint`.

    That proves that it loads, gives a release its backbone, and leaves a training run's files behind.
    """
    model, processor = load_any(folder)
    backbone = model.config.backbone_name or ""
    if Path(backbone).is_dir() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", backbone):
        # It is a path on this machine, and a checkpoint has the backbone's weights anyway.
        model.config.backbone_name = None
    if model.config.backbone_config:
        model.config.backbone_config._name_or_path = ""
    save_checkpoint(model, processor, checkpoint)
    header, body = read_card(folder) if (folder / CARD).is_file() else _new_model_card(model, repo_id)
    if folder.name in RELEASED:
        body = body.replace(f'"{folder.name}"', f'"{repo_id}"')
    files: Files = {path.name: path for path in sorted(checkpoint.iterdir())}
    return Contents("model", join_card(header, body), files | shown_pictures(folder, body))


def _new_model_card(model: BackboneModel, repo_id: str) -> tuple[dict[str, Any], str]:
    config = model.config
    trained = sum(value.numel() for value in model.trained_parameters().values())
    base = {"base_model": config.backbone_name} if config.backbone_name else {}
    about = f"""It is a `{type(model).__name__}` of copasg,
with {trained:,} trained parameters. This card was written from its configuration, and says nothing of its training
data or its accuracy."""
    if not isinstance(model, SceneGraphModel):
        use = f"```sh\ncopasg predict photo.jpg --segmenter {repo_id}\n```"
        body = f"\n# {repo_id}\n\nFinds the objects in an image. {about}\n\n{use}\n"
        return {"library_name": "transformers", "tags": ["image-segmentation"], **base}, body
    seen = {"rgb": "an image", "depth": "a depth map"}[config.modality]
    body = f"""
# {repo_id}

Predicts a spatial scene graph from {seen} and its objects' masks. {about}

```python
from transformers import pipeline

pipe = pipeline("{TASK}", "{repo_id}", trust_remote_code=True)
graph = pipe(image, masks=ids)  # ids has each object's id in its pixels, and 0 elsewhere
```

Predicates: {", ".join(f"`{name}`" for name in config.predicate_names)}.
"""
    return {"library_name": "transformers", "tags": ["scene-graph", TASK], **base}, body
