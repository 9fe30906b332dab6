"""Run Infinigen Indoors. The job's `arguments` are those of its own command line."""

import runpy
import sys
from typing import Any

from . import patches


def main(job: dict[str, Any]) -> None:
    sys.argv[1:] = job["arguments"]
    patches.apply()
    # One of these can take longer than all the rest of a room.
    patches.leave_out_trinkets("BoulderFactory", "CoralFactory")
    runpy.run_module("infinigen_examples.generate_indoors", run_name="__main__")
