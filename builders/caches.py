"""Where programs that cannot live in our own environment are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """`$COPASG_CACHE`, or else `copasg` in the user's cache folder."""
    shared = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("COPASG_CACHE") or Path(shared) / "copasg").absolute()
