"""Build a small dataset, load it, and save a picture of one view with its graph."""

from pathlib import Path

import datasets

from copasg_builders import build
from copasg_datasets import InputError, draw_row

if __name__ == "__main__":
    folder = Path("demo")
    try:
        build(output=folder / "copasg", scenes=10, views=4)
    except InputError as error:
        raise SystemExit(f"{error}\nTo start the demo afresh, delete the folder {folder}.") from None
    dataset = datasets.load_dataset(str(folder / "copasg"))
    print(dataset)
    draw_row(dataset["train"][0]).save(folder / "view.png")
    print(f"Saved {folder / 'view.png'}.")
