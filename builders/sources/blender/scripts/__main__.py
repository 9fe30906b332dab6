"""`python -m scripts NAME` calls that script's `main` with the job in NAME.json."""

import importlib
import json
import sys
from pathlib import Path

name = sys.argv[1]
importlib.import_module(f"scripts.{name}").main(json.loads(Path(f"{name}.json").read_bytes()))
