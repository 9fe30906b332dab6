"""Publish a model, a dataset or a metric on the Hugging Face Hub with its card, privately unless you say otherwise."""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a folder, or the name of a released model or of a metric")
    parser.add_argument("repo_id", metavar="REPO_ID", help="OWNER/NAME, or a NAME in your own account")
    parser.add_argument("--public", action="store_true", help="let everyone see it")


def run(args: argparse.Namespace) -> None:
    from transformers.utils import logging

    from copasg_models.hub import push_to_hub

    if not (progress := sys.stderr.isatty()):
        logging.disable_progress_bar()
    url = push_to_hub(args.path, args.repo_id, private=not args.public, progress=progress)
    print(f"Pushed {args.path} to {url} ({'public' if args.public else 'private'}).")
