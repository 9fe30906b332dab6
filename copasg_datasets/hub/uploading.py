"""Sending a repository's contents to the Hugging Face Hub, with a plain message for each way in which that fails."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoCard, RepoFile, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx, validate_repo_id
from huggingface_hub.utils.sha import git_hash
from tqdm import tqdm

from copasg_datasets.errors import InputError
from copasg_datasets.hub.repositories import CARD, Contents

FILES_PER_COMMIT = 99
"""The Hub asks for fewer than 100."""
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


def log_in(repo_id: str, token: str | None) -> tuple[HfApi, str]:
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


def upload(api: HfApi, repo_id: str, contents: Contents, private: bool, progress: bool) -> str:
    """Make a repository hold the `contents`, and return its address. `api` and `repo_id` are those of `log_in`."""
    private = private is not False
    with _plain_failures(api, repo_id):
        # The card is committed last, which is too late to hear that the Hub does not take its header.
        RepoCard(contents.card).validate(contents.repo_type)
        url = api.create_repo(
            repo_id, repo_type=contents.repo_type, private=private, exist_ok=True, space_sdk=contents.sdk
        )
        # The Hub ignores `private` for one that exists. Changing it would hide or expose its whole history.
        if bool(api.repo_info(url.repo_id, repo_type=contents.repo_type).private) != private:
            state, advice = ("public", "Pass --public") if private else ("private", "Leave out --public")
            raise InputError(
                f"{url.repo_id} exists and is {state}, so nothing was uploaded.\n"
                f"{advice} (in Python, private=False), name another repository, or change it at {url}/settings."
            )
        _send_changes(api, repo_id, contents, progress)
    return str(url)


def _send_changes(api: HfApi, repo_id: str, contents: Contents, progress: bool) -> None:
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
