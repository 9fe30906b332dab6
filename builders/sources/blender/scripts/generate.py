"""Run Infinigen Indoors. The job's `arguments` are those of its own command line."""

import json
import runpy
import sys
from pathlib import Path

from . import patches

if __name__ == "__main__":
    sys.argv[1:] = json.loads(Path(sys.argv[1]).read_bytes())["arguments"]
    patches.apply()
    # One of these can take longer than all the rest of a room.
    patches.leave_out_trinkets("BoulderFactory", "CoralFactory")
    runpy.run_module("infinigen_examples.generate_indoors", run_name="__main__")
