"""Publish a model, a dataset, a metric or the photo page on the Hugging Face Hub, privately unless you say so."""

import argparse
import sys

from copasg_datasets.errors import InputError
from copasg_datasets.extras import needing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a folder, or the name of a released model or of a metric")
    parser.add_argument("repo_id", metavar="REPO_ID", help="OWNER/NAME, or a NAME in your own account")
    parser.add_argument("--public", action="store_true", help="let everyone see it")
    parser.add_argument("--space", action="store_true", help="publish the viewer's photo page, with PATH as its model")
    parser.add_argument("--segmenter", help="with --space: what finds the objects, as in `copasg predict`")


def run(args: argparse.Namespace) -> None:
    if args.segmenter and not args.space:
        raise InputError("--segmenter is for --space.")

    from huggingface_hub.utils import disable_progress_bars

    from copasg_models.hub import push_to_hub

    private, progress = not args.public, sys.stderr.isatty()
    if not progress:
        # `transformers` follows suit when it is imported.
        disable_progress_bars()
    if args.space:
        with needing("A Space"):
            from copasg_viewer.space import push_space
        url = push_space(args.path, args.repo_id, args.segmenter, private=private, progress=progress)
    else:
        url = push_to_hub(args.path, args.repo_id, private=private, progress=progress)
    print(f"Pushed {args.path} to {url} ({'public' if args.public else 'private'}).")
