"""Publishing a model, a dataset, a metric or an app on the Hugging Face Hub.

Each kind lists the files that it consists of. No folder is ever uploaded whole, so nothing else in it can leak.
"""

import html
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import yaml
from filelock import FileLock, Timeout
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.repocard import REGEX_YAML_BLOCK, RepoCard
from huggingface_hub.utils import httpx, validate_repo_id
from huggingface_hub.utils.sha import git_hash
from tqdm import tqdm

from copasg_datasets.errors import InputError
from copasg_datasets.files import read_json
from copasg_datasets.storage.card import FIGURE
from copasg_datasets.storage.layout import CONFIGS, LOCK, MANIFEST, RECORD, is_whole, scene_folders, split_names
from copasg_metrics.folders import MODULES, module_path
from copasg_models.checkpoints import CARD, RELEASED, load_any, release_folder, save_checkpoint
from copasg_models.modeling.configuration_copasg import TASK
from copasg_models.modeling.modeling_copasg import BackboneModel, SceneGraphModel
from copasg_models.modeling.privacy import open_repository

# The Hub asks for fewer than 100 files in a commit, and fewer than 10,000 entries in a folder.
FILES_PER_COMMIT = 99
MOST_SCENES = 9_999
SCENE_FILES = (*(f"{config}.arrow" for config in CONFIGS), RECORD)
_PICTURE = re.compile(
    r"""(?:!\[[^\]]*\]\(|<img\b[^>]*\bsrc=["'])(?:\./)?([^\s()"']+\.(?:png|jpe?g|gif|svg|webp))""", re.I
)
_WEIGHTS = re.compile(
    r"(\w*config|tokenizer|vocab|special_tokens_map)\.json|merges\.txt|model[\w-]*\.safetensors(\.index\.json)?"
)
_LOG_IN = "Run `hf auth login`, or set HF_TOKEN, with a token that may write."
_RESUME = "Run the same push again: it skips what has arrived."
# Its header names no file that exists, so `load_dataset` fails instead of loading a part, or a mix of two builds.
_UNFINISHED = b"""---
configs:
- config_name: default
  data_files: the-upload-is-unfinished
---

The upload of this dataset is unfinished. Running the same `copasg push` again completes it.
"""

Files = dict[str, Path | bytes]


@dataclass(frozen=True)
class Contents:
    """A repository's type, card and other `files`, by path, and a Space's `sdk`.

    Files beyond those go if they match the regex `stale`.
    """

    repo_type: str
    card: str
    files: Files
    stale: str | None = None
    sdk: str | None = None


def push_to_hub(
    path: str | Path, repo_id: str, *, private: bool = True, token: str | None = None, progress: bool = True
) -> str:
    """Publish a model, a dataset or a metric with its card, and return the repository's address.

    `path` is a folder or, if there is none of that name, a released model or a metric. Only `private=False` makes a
    public repository, and one that exists must already be as private as asked. `token` defaults to the saved one.
    """
    folder = _find(path)
    gather = _dataset if (folder / MANIFEST).is_file() else _metric if _is_metric(folder) else _model
    return _push(gather, folder, repo_id, private, token, progress)


def push_app(
    model: str | Path,
    repo_id: str,
    app: Contents,
    segmenter: Path | None = None,
    *,
    private: bool = True,
    token: str | None = None,
    progress: bool = True,
) -> str:
    """Publish the Space `app`, with a model for photos and perhaps a segmenter in the folders of those names.

    The rest is as in `push_to_hub`.
    """

    def gather(folder: Path, repo_id: str, held: ExitStack) -> Contents:
        files = _weights(folder, "model", repo_id, held)
        if segmenter:
            files |= _weights(segmenter, "segmenter", repo_id, held)
        return replace(app, files=files | app.files)

    config = _find(model) / "config.json"
    settings = read_json(config) if config.is_file() else {}
    if settings.get("modality") != "rgb" or "predicates" not in settings:
        raise InputError(f"A Space needs a model of relations that takes photos, such as {RELEASED[0]}, not {model}.")
    return _push(gather, config.parent, repo_id, private, token, progress)


def _weights(folder: Path, prefix: str, repo_id: str, held: ExitStack) -> Files:
    """A model of ours or of `transformers`, without the code and the card, which an app has no use for."""
    is_ours = read_json(folder / "config.json").get("model_type", "").startswith("copasg")
    files: Files = _model(folder, repo_id, held).files if is_ours else {path.name: path for path in folder.iterdir()}
    kept = {name: files[name] for name in sorted(files) if _WEIGHTS.fullmatch(name)}
    if not any(name.endswith(".safetensors") for name in kept):
        raise InputError(
            f"{folder} has no model.safetensors. Load the model, and save it again with `save_pretrained`."
        )
    for name, file in kept.items():
        if name.endswith("config.json") and isinstance(file, Path):
            kept[name] = json.dumps(json.loads(file.read_bytes(), object_hook=_without_paths), indent=2).encode()
    return {f"{prefix}/{name}": file for name, file in kept.items()}


def _without_paths(settings: dict[str, Any]) -> dict[str, Any]:
    """`transformers` notes the folder that each part was loaded from."""
    return {key: value for key, value in settings.items() if not key.endswith("name_or_path")}


def _push(
    gather: Callable[[Path, str, ExitStack], Contents],
    folder: Path,
    repo_id: str,
    private: bool,
    token: str | None,
    progress: bool,
) -> str:
    api, repo_id = _log_in(repo_id, token)
    with ExitStack() as held:
        contents = gather(folder, repo_id, held)
        with _plain_failures(api, repo_id):
            # The card is committed last, which is too late to hear that the Hub does not take its header.
            RepoCard(contents.card).validate(contents.repo_type)
            url = open_repository(api, repo_id, contents.repo_type, private is not False, contents.sdk)
            _upload(api, repo_id, contents, progress)
    return url


def _find(path: str | Path) -> Path:
    # An empty name, as from an unset shell variable, must not mean the working directory.
    if path != "" and Path(path).expanduser().is_dir():
        folder = Path(path).expanduser().resolve()
        if (folder / MANIFEST).is_file() or (folder / "config.json").is_file() or _is_metric(folder):
            return folder
        raise InputError(f"{path} holds no dataset ({MANIFEST}), model (config.json) or metric of copasg.")
    if str(path) in RELEASED:
        return release_folder(str(path))
    if str(path) in MODULES:
        return Path(module_path(str(path)))
    raise InputError(f"'{path}' is not a folder, or one of: {', '.join([*RELEASED, *MODULES])}.")


def _is_metric(folder: Path) -> bool:
    return folder.name in MODULES and (folder / f"{folder.name}.py").is_file()


def _log_in(repo_id: str, token: str | None) -> tuple[HfApi, str]:
    """A client whose token works, and the id with its owner."""
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise InputError(
            f"{repo_id!r} is not a repository id. Write OWNER/NAME in letters and digits, joined by -, _ or a dot."
        ) from error
    if not (token := token or get_token()):
        raise InputError(f"You are not logged in to the Hub. {_LOG_IN}")
    api = HfApi(token=token, library_name="copasg")
    with _plain_failures(api, repo_id):
        user = api.whoami()["name"]
    return api, repo_id if "/" in repo_id else f"{user}/{repo_id}"


def _dataset(folder: Path, repo_id: str, held: ExitStack) -> Contents:
    if os.access(folder, os.W_OK):
        try:
            held.enter_context(FileLock(folder / LOCK).acquire(blocking=False))
        except Timeout as error:
            raise InputError(f"A build or another push is using {folder}. Wait for it to end.") from error
    splits = split_names(folder)
    if not splits:
        raise InputError(f"{folder} has no scenes yet.")
    files: Files = {MANIFEST: folder / MANIFEST}
    for split in splits:
        scenes = scene_folders(folder, split)
        if len(scenes) > MOST_SCENES:
            raise InputError(f"The Hub takes at most {MOST_SCENES:,} scenes a split; {split!r} has {len(scenes):,}.")
        for scene in scenes:
            if not scene.name.isdecimal():
                raise InputError(f"{scene} is not one of this dataset's scenes. Move it out of {folder}.")
            if not is_whole(scene, read_json(scene / RECORD)):
                raise InputError(f"{scene} is damaged. Run the same `copasg build` again to rebuild that scene.")
            files |= {f"data/{split}/{scene.name}/{name}": scene / name for name in SCENE_FILES}
    header, body = _read_card(folder)
    try:
        listed = {entry["split"] for config in header["configs"] for entry in config["data_files"]}
    except (KeyError, TypeError):
        listed = set()
    if listed != set(splits):
        raise InputError(
            f"The header of {folder / CARD} must list the folder's splits ({', '.join(splits)}), or the dataset "
            "will not load.\nMend its `configs`, or delete the card and run the same `copasg build` again."
        )
    card = _card_text(header, body.replace('load_dataset("copasg"', f'load_dataset("{repo_id}"'))
    stale = rf"data/[^/]+/[^/]+/({'|'.join(map(re.escape, SCENE_FILES))})|{re.escape(FIGURE)}"
    return Contents("dataset", card, files | _pictures(folder, body), stale)


def _metric(folder: Path, repo_id: str, held: ExitStack) -> Contents:
    """`evaluate` looks in a Space, for a script that is named after the Space and imports it under that name."""
    if "." in repo_id:
        raise InputError(f"`evaluate` cannot load a metric with a dot in its id. Name another than {repo_id}.")
    carded = folder if (folder / CARD).is_file() else Path(module_path(folder.name))
    header, body = _read_card(carded)
    body = body.replace(f'evaluate.load("{folder.name}"', f'evaluate.load("{repo_id}"')
    # A Space shows a page where other repositories show their card.
    page = f'<!doctype html>\n<meta charset="utf-8">\n<pre style="white-space: pre-wrap">{html.escape(body)}</pre>\n'
    files: Files = {f"{repo_id.split('/')[1]}.py": folder / f"{folder.name}.py", "index.html": page.encode()}
    return Contents(
        "space", _card_text(header | {"sdk": "static"}, body), files | _pictures(carded, body), sdk="static"
    )


def _model(folder: Path, repo_id: str, held: ExitStack) -> Contents:
    """Saving it anew proves that it loads, gives a release its backbone, and leaves a training run's files behind."""
    model, processor = load_any(folder)
    backbone = model.config.backbone_name or ""
    if Path(backbone).is_dir() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", backbone):
        # It is a path on this machine, and a checkpoint has the backbone's weights anyway.
        model.config.backbone_name = None
    if model.config.backbone_config:
        model.config.backbone_config._name_or_path = ""
    checkpoint = Path(held.enter_context(TemporaryDirectory(prefix="copasg-")))
    save_checkpoint(model, processor, checkpoint)
    header, body = _read_card(folder) if (folder / CARD).is_file() else _new_model_card(model, repo_id)
    if folder.name in RELEASED:
        body = body.replace(f'"{folder.name}"', f'"{repo_id}"')
    files: Files = {path.name: path for path in sorted(checkpoint.iterdir())}
    return Contents("model", _card_text(header, body), files | _pictures(folder, body))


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


def _read_card(folder: Path) -> tuple[dict[str, Any], str]:
    """The YAML header of a folder's card, and the text below it."""
    path = folder / CARD
    try:
        text = path.read_text("utf-8-sig")
        block = REGEX_YAML_BLOCK.search(text)
        return (dict(yaml.safe_load(block[2]) or {}), text[block.end() :]) if block else ({}, text)
    except FileNotFoundError as error:
        raise InputError(f"{path} is missing. Run the same `copasg build` again to write it.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError(f"The header of {path} is not valid YAML of `key: value` lines: {error}") from error


def _card_text(header: dict[str, Any], body: str) -> str:
    return f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---\n{body}" if header else body


def _pictures(folder: Path, body: str) -> Files:
    """The pictures in a card's folder that it shows."""
    shown = [Path(unquote(name)) for name in _PICTURE.findall(body)]
    inside = [path for path in shown if not path.is_absolute() and ".." not in path.parts]
    return {path.as_posix(): folder / path for path in inside if (folder / path).is_file()}


def _upload(api: HfApi, repo_id: str, contents: Contents, progress: bool) -> None:
    """Send the large files, which takes long and changes nothing that readers see, and only then commit."""
    where: dict[str, Any] = {"repo_id": repo_id, "repo_type": contents.repo_type}
    bar = partial(tqdm, disable=not progress, leave=False, delay=1)
    remote = {item.path: item for item in api.list_repo_tree(**where, recursive=True) if isinstance(item, RepoFile)}
    wanted = [CommitOperationAdd(path, source) for path, source in contents.files.items()]
    changed = [
        item for item in bar(wanted, "Comparing", unit="file") if not _is_same(item, remote.get(item.path_in_repo))
    ]
    stale = [path for path in remote if contents.stale and re.fullmatch(contents.stale, path)]
    deleted = [CommitOperationDelete(path) for path in stale if path not in contents.files]
    card = CommitOperationAdd(CARD, contents.card.encode())
    if not changed and not deleted and _is_same(card, remote.get(CARD)):
        return

    with bar(desc="Uploading", total=sum(item.upload_info.size for item in changed), unit="B", unit_scale=True) as sent:
        for batch in _batches(changed):
            api.preupload_lfs_files(**where, additions=batch, free_memory=False)
            sent.update(sum(item.upload_info.size for item in batch))

    operations = [*deleted, *changed, card]
    if len(operations) > FILES_PER_COMMIT and contents.repo_type == "dataset":
        operations.insert(0, CommitOperationAdd(CARD, _UNFINISHED))
    commits = _batches(operations)
    for number, batch in enumerate(bar(commits, "Committing", unit="commit"), 1):
        part = f" ({number} of {len(commits)})" if len(commits) > 1 else ""
        api.create_commit(**where, operations=batch, commit_message=f"Upload with copasg{part}")


def _batches(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[start : start + FILES_PER_COMMIT] for start in range(0, len(items), FILES_PER_COMMIT)]


def _is_same(local: CommitOperationAdd, remote: RepoFile | None) -> bool:
    if remote is None or remote.size != local.upload_info.size:
        return False
    if remote.lfs:
        return remote.lfs.sha256 == local.upload_info.sha256.hex()
    with local.as_file() as file:
        return remote.blob_id == git_hash(file.read(), "sha256" if len(remote.blob_id) == 64 else "sha1")


@contextmanager
def _plain_failures(api: HfApi, repo_id: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (httpx.HTTPError, OSError, RuntimeError, ValueError) as error:
        # The client wraps the failure of a large file in a RuntimeError that only names the file.
        cause = error.__cause__ if isinstance(error, RuntimeError) and error.__cause__ else error
        raise InputError(_explain(cause, api.endpoint, repo_id)) from error


def _explain(error: BaseException, endpoint: str, repo_id: str) -> str:
    if isinstance(error, OfflineModeIsEnabled):
        return "The Hub client is set to offline. Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE."
    if isinstance(error, httpx.TransportError):
        return f"Cannot reach the Hub at {endpoint} ({type(error).__name__}). Check the network.\n{_RESUME}"
    if not isinstance(error, HfHubHTTPError):
        return f"The push to {repo_id} failed: {error}"
    status = error.response.status_code
    if status == 401:
        return f"The Hub does not accept your token. {_LOG_IN}"
    advice = {403: "Check the owner's name, and that your token may write there.", 429: f"Wait a while. {_RESUME}"}
    reason = error.server_message or error.response.reason_phrase
    return (
        f"The Hub refused the push to {repo_id} ({status}): {reason}\n"
        + advice.get(status, _RESUME if status >= 500 else "")
    ).strip()
