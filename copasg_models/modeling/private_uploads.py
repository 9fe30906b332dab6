"""Uploads are private unless `private=False` is passed, where those of `transformers` are public."""

from pathlib import Path
from typing import Any

from huggingface_hub import HfApi

from .errors import InputError


class PrivateByDefault:
    """Goes before a `transformers` class among the bases."""

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        return super().push_to_hub(repo_id, **_checked(repo_id, options))  # type: ignore[misc]

    def save_pretrained(self, save_directory: Any, *arguments: Any, **options: Any) -> Any:
        if options.get("push_to_hub"):
            options = _checked(options.get("repo_id", Path(save_directory).name), options)
        return super().save_pretrained(save_directory, *arguments, **options)  # type: ignore[misc]


def _checked(repo_id: str, options: dict[str, Any]) -> dict[str, Any]:
    """The options with `private` set, once there is a repository that is as private as asked.

    The Hub ignores `private` for one that exists. Changing it would hide or expose its whole history, so we never do.
    This is the rule of `copasg_datasets.hub.uploading`, which a checkpoint cannot import.
    """
    api, private = HfApi(token=options.get("token")), options.get("private") is not False
    url = api.create_repo(repo_id, repo_type="model", private=private, exist_ok=True)
    if bool(api.repo_info(url.repo_id, repo_type="model").private) == private:
        return options | {"private": private}
    state, advice = ("public", "Pass --public") if private else ("private", "Leave out --public")
    raise InputError(
        f"{url.repo_id} exists and is {state}, so nothing was uploaded.\n"
        f"{advice} (in Python, private=False), name another repository, or change it at {url}/settings."
    )
