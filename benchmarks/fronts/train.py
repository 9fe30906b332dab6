"""Remake the weights with which fronts are estimated, and the credits that go with them.

It learns from the packaged catalogue, from blocks of its own, and from Sweet Home 3D's furniture without the makers
that are held out.
"""

import argparse
from collections import defaultdict
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from benchmarks.fronts import blocks, furniture
from benchmarks.fronts.furniture import Piece, standing
from benchmarks.fronts.scans import scanned
from copasg_builders.shapes import box_mesh, concatenated, rotation
from copasg_builders.sources.catalogue import assets
from copasg_builders.sources.objects.fronts import KINDS, WEIGHTS
from copasg_builders.sources.objects.sides import sides_of

KIND_OF_LABEL = {
    **dict.fromkeys(["chair", "sofa"], "seat"),
    **dict.fromkeys(["shelf", "dishwasher", "fridge", "microwave", "oven"], "storage"),
    **dict.fromkeys(["sink", "toilet"], "fixture"),
    **dict.fromkeys(["art", "mirror"], "panel"),
    "bed": "bed",
    "screen": "screen",
}
BLOCKS_A_SHARE = 110
NETWORKS, WIDTHS, EPOCHS, BATCH = 3, (96, 48), 20, 256


def catalogue_pieces(rng):
    """Infinigen's bar chairs are round stools, and its beds are bare frames, of which some get a mattress here."""
    for asset in assets(None):
        kind = "none" if asset.factory == "BarChair" else KIND_OF_LABEL.get(asset.label, "none")
        mesh = asset.vertices.copy(), asset.faces.copy()
        if kind == "bed" and rng.random() < 0.6:
            corner = np.multiply(asset.size, (0.46, 0.46, 0))
            mesh = concatenated([mesh, box_mesh(np.add(corner, (0, 0, 0.25)), (0, 0, rng.uniform(0.45, 0.6)) - corner)])
        yield Piece(asset.name, "", kind, asset.label, *mesh)


def block_pieces(rng, count):
    for make, (kind, share) in blocks.MAKERS.items():
        for _ in range(share * count):
            vertices, faces = concatenated(make(rng))
            yield Piece(make.__name__, "", kind, kind, standing(vertices), faces.astype(np.int32))


def examples_of(piece, count, rng):
    """Stretched, mirrored, turned and sometimes scanned copies: (looks, kind, (4,) chances of the sides, true to size).

    A copy that is far from life size teaches its front, but not its kind.
    """
    kind, scans = "none" if piece.kind == "other" else piece.kind, []
    for _ in range(count):
        vertices, faces = piece.vertices, piece.faces
        if rng.random() < 0.25:
            if len(scans) <= count // 12:
                scans.append(scanned(vertices, faces, rng, rng.random() < (0.7 if kind in ("seat", "none") else 0.25)))
            vertices, faces = scans[rng.integers(len(scans))]
        if kind == "seat" and rng.random() < 0.12:
            # Files often have a seat's legs as objects of their own.
            cut = vertices[:, 2].max() * rng.uniform(0.25, 0.4)
            vertices = np.maximum(vertices, (-np.inf, -np.inf, min(cut, 0.35)))
        is_true_size = kind == "none" or rng.random() < 0.85
        scale = np.exp(rng.normal(0, 0.1, 3) + (rng.normal(0, 0.1) if is_true_size else rng.uniform(-1.2, 2.3)))
        turn = rotation(2, rng.uniform(0, 2 * np.pi)) @ rotation(1, rng.normal(0, 0.005))
        sides = sides_of(vertices @ (turn * scale * (1, rng.choice([-1, 1]), 1)).T, faces) if len(faces) else None
        if sides is not None:
            fits = sides.directions @ turn[:, 0] > np.cos(np.radians(15))
            chances = fits if fits.any() and kind != "none" else np.full(4, 0.25)
            yield sides.looks, list(KINDS).index(kind), chances, is_true_size


def examples(pieces, with_front, without, rng):
    """Arrays of what `examples_of` gives, and of the makers."""
    rows = [
        (*example, piece.maker)
        for piece in pieces
        for example in examples_of(piece, without if piece.kind in ("none", "other") else with_front, rng)
    ]
    return [np.array(column) for column in zip(*rows)]


def all_examples(pieces, rng):
    parts = [
        examples(pieces, 36, 8, rng),
        examples(catalogue_pieces(rng), 7, 4, rng),
        examples(block_pieces(rng, BLOCKS_A_SHARE), 1, 1, rng),
    ]
    return [np.concatenate(columns) for columns in zip(*parts)]


def fit(looks, kinds, chances, true_size, networks=NETWORKS):
    """The weights of several networks, stacked, as `fronts.log_odds` takes them."""
    tensors = torch.tensor(looks), torch.tensor(kinds), torch.tensor(chances).float(), torch.tensor(true_size)
    trained = [_fit_one(seed, *tensors) for seed in range(networks)]
    return {name: np.stack([weights[name] for weights in trained]) for name in trained[0]}


def _fit_one(seed, looks, kinds, chances, true_size):
    torch.manual_seed(seed)
    mean = looks.mean(dim=(0, 1))
    sizes = looks.shape[-1], *WIDTHS, 2 * len(KINDS)
    first, second, last = (nn.Linear(*pair) for pair in pairwise(sizes))
    network = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=EPOCHS * -(-len(looks) // BATCH))
    noise = 0.25 * torch.randn(16 * BATCH, *looks.shape[1:])
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(looks)).split(BATCH):
            outputs = network(looks[batch] - mean + noise[torch.randint(len(noise), batch.shape)])
            of_kinds, of_sides = outputs[..., : len(KINDS)].mean(dim=1), outputs[..., len(KINDS) :]
            kind_loss = nn.functional.cross_entropy(of_kinds, kinds[batch], reduction="none", label_smoothing=0.005)
            own = of_sides[torch.arange(len(batch)), :, kinds[batch]]
            loss = (kind_loss * true_size[batch]).mean() + nn.functional.cross_entropy(
                own, chances[batch], label_smoothing=0.01
            )
            # A label may name another kind than the shape has, and then no side should seem certain without cause.
            loss = loss + 0.05 * nn.functional.cross_entropy(
                of_sides, (0.125 + chances[batch, :, None] / 2).expand_as(of_sides)
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    first.bias.data -= first.weight.data @ mean
    layers = {"first": first, "second": second, "last": last}
    return {name: layer.weight.detach().numpy().T for name, layer in layers.items()} | {
        f"{name}_bias": layer.bias.detach().numpy() for name, layer in layers.items()
    }


def credits(entries):
    authors = defaultdict(set)
    for entry in entries:
        authors[entry["licence"]].add(entry["creator"])
    lines = [
        "fronts.npz was trained on Infinigen's assets (see INFINIGEN_LICENSE.txt), and on models from the furniture",
        "libraries of Sweet Home 3D (https://www.sweethome3d.com), published by eTeks. It holds none of their meshes.",
        "CC BY 3.0 is at https://creativecommons.org/licenses/by/3.0/. The models' authors, by licence:",
    ]
    for licence, names in sorted(authors.items()):
        lines += ["", licence, *(f"  {name}" for name in sorted(names, key=str.lower))]
    return "\n".join(lines) + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("furniture", help="a folder with catalogue.json and the libraries' zip files")
    args = parser.parse_args()
    *columns, _ = all_examples(furniture.load(args.furniture, held_out=False), np.random.default_rng(0))
    np.savez_compressed(WEIGHTS, **{name: values.astype(np.float16) for name, values in fit(*columns).items()})
    text = credits(furniture.entries(args.furniture, held_out=False))
    WEIGHTS.with_name("FRONTS_CREDITS.txt").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
