"""Write a tiny file of each stored format, and what the code that wrote them reads from them.

Run it once for a release, with that release's code on the path: `python tests/released/write.py FOLDER`. It uses only
what the release fdeaf39 offers, so its imports are that release's. Never write its folder again with later code.
"""

import json
import os
import shutil
import sys
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import datasets
import evaluate
import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import ByteLevelBPETokenizer
from transformers import Dinov2Config, Dinov2Model, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from copasg_builders import Scene, SceneObject, Space, annotate, build, read_scene, read_vdb, scene_from_row, write_vdb
from copasg_builders.scene import Room
from copasg_cli.main import main
from copasg_datasets import SceneGraph, array_from_row, graph_from_row, open_split
from copasg_models import arrays_of, load_model, load_pipeline, load_segmenter, new_model, predict
from copasg_models.benchmark import run_benchmark
from copasg_models.checkpoints import save_release
from copasg_models.presets import Preset, rows_of
from copasg_models.settings import Settings
from copasg_models.training import train
from copasg_reasoning import place
from copasg_reasoning.language import local
from copasg_reasoning.language.pairs import pairs
from copasg_reasoning.language.text import prompt
from copasg_reasoning.language.train import train as train_adapter

CORNERS = np.array([[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)], float)
QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
FACES = np.array([triangle for a, b, c, d in QUADS for triangle in ((a, b, c), (a, c, d))])
CAMERAS = [
    {"position": [1.7, -0.9, 1.3], "look_at": [0.9, 0.9, 0.3], "fov": 70, "width": 48, "height": 36},
    {"position": [0.9, -1.2, 1.5], "look_at": [0.9, 0.9, 0.3], "fov": 60, "width": 36, "height": 48},
]
OBJECTS = {"sofa": {"front": [1, 0, 0]}, "crate": {"label": "Kiste größer"}}
READING = {"up": "z", "unit": "m", "objects": "scenes/objects.json"}
IMAGES = ("image", "depth", "normals", "segmentation")

BACKBONE = {"backbone_name": "backbone", "backbone_layers": [1, 2]}
SMALL = {"classes": ["floor", "sofa", "table", "cup"], "width": 8, "heads": 2, "blocks": 1}
ONE_PASS = {"patch_width": 8, "point_width": 8, "pair_width": 8}
PROCESSOR = {"grid": [4, 6], "outline_points": 8, "inner_points": 4}
RELEASES = {
    "onepass-depth": ("onepass", BACKBONE | SMALL | ONE_PASS | {"modality": "depth"}),
    "dsformer": ("dsformer", BACKBONE | SMALL | {"token_grid": [3, 3]}),
    "motifs": ("motifs", BACKBONE | SMALL | {"pair_width": 8, "union_grid": [2, 3]}),
    "vctree": ("vctree", BACKBONE | SMALL | {"pair_width": 8, "union_grid": [2, 3]}),
    "boxes": ("boxes", SMALL | {"pair_width": 8}),
}


def write_json(path, value):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(value) + "\n")


def boxes(shift):
    spans = {
        "floor": ((0, 0, -0.1), (2, 2, 0)),
        "sofa": ((0, 0.3, 0), (0.4, 1.5 - shift, 0.6)),
        "table": ((0.8 + shift, 0.7, 0), (1.3 + shift, 1.3, 0.4)),
        "cup": ((0.9 + shift, 0.8, 0.4), (1.1 + shift, 1, 0.6)),
        "crate": ((1.2 - shift, 0.1, 0), (1.5 - shift, 0.4, 0.25)),
    }
    return {name: low + CORNERS * np.subtract(high, low) for name, (low, high) in spans.items()}


def write_scenes():
    write_json("scenes/cameras.json", CAMERAS)
    write_json("scenes/objects.json", OBJECTS)
    for number, name in enumerate(("den", "hall", "loft", "shed")):
        lines = []
        for index, (part, vertices) in enumerate(boxes(number / 10).items()):
            lines += [f"o {part}", *(f"v {x:g} {y:g} {z:g}" for x, y, z in vertices)]
            lines += [f"f {a} {b} {c}" for a, b, c in FACES + 8 * index + 1]
        Path(f"scenes/{name}.obj").write_text("\n".join(lines) + "\n")


def write_dataset():
    objects = tuple(SceneObject(name, name, vertices, FACES) for name, vertices in boxes(0.45).items())
    study = Scene(objects, "study", rooms=(Room("study", np.array([[0.0, 0], [2, 0], [2, 2], [0, 2]]), 0.0, 2.5),))
    splits = {"train": ["scenes/den.obj"], "validation": ["scenes/hall.obj"], "test": ["scenes/loft.obj", study]}
    for split, files in splits.items():
        build(files, "dataset", split=split, cameras="scenes/cameras.json", workers=1, progress=False, **READING)
    expected, arrays = {"default": {}, "scenes": {}}, {}
    for config, found in expected.items():
        for split in splits:
            found[split] = []
            for index, row in enumerate(open_split("dataset", split, config)):
                key = f"{config}-{split}-{index}"
                arrays[f"{key}-parameters"] = array_from_row(row)
                arrays |= graph_arrays(graph_from_row(row), key)
                if config == "default":
                    arrays |= {f"{key}-{name}": np.asarray(row[name]) for name in IMAGES}
                else:
                    meshes = scene_from_row(row).objects
                    arrays[f"{key}-vertices"] = np.stack([item.vertices for item in meshes])
                    arrays[f"{key}-faces"] = np.stack([item.faces for item in meshes])
                found[split].append({name: value for name, value in row.items() if name not in (*IMAGES, "meshes")})
    write_json("expected/dataset.json", expected)
    np.savez_compressed("expected/dataset.npz", **arrays)
    row = open_split("dataset", "test")[0]
    view = {"image": row["image"], "metres": np.asarray(row["depth"], np.float32) / 1000, "masks": row["segmentation"]}
    np.savez_compressed("view.npz", **view)


def graph_arrays(graph, key):
    return {f"{key}-view-{view}": graph.to_array(view) for view in (None, *range(len(graph.views)))}


def write_backbone():
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 4, "image_size": 16}
    Dinov2Model(Dinov2Config(**sizes, initializer_range=0.2)).save_pretrained("backbone")


def outputs_of(model, processor, key):
    view = np.load("view.npz")
    with torch.no_grad():
        found = model(**processor(view["metres" if processor.modality == "depth" else "image"], masks=view["masks"]))
    return {f"{key}-{name}": found[name].numpy() for name in ("logits", "parameters", "class_logits")}


def write_models(scratch):
    """A run that is paused after its first validation, whose folder is thus a checkpoint too, and releases."""
    # Muon takes the matrices of 24 or more rows and columns. Dropout draws other numbers on other processors.
    model = BACKBONE | SMALL | ONE_PASS | {"pair_width": 24, "feature_dropout": 0.0}
    usual = {"batch_size": 2, "precision": "fp32", "learning_rate": 0.01, "copies": 2}
    settings = Settings(model=model, processor=PROCESSOR, steps=8, validations=2, **usual)
    write_json("run.json", asdict(settings))
    train(["dataset"], "run", settings, scratch / "cache", stop_after=5)
    # The logs are named after the machine, and nothing of ours reads them.
    shutil.rmtree("run/run/logs")
    finished = shutil.copytree("run", scratch / "finished")
    train(["dataset"], finished, settings, scratch / "cache")
    shutil.copyfile(finished / "training.json", "expected/training.json")
    arrays = outputs_of(*load_model("run"), "run") | outputs_of(*load_model(finished), "finished")

    for name, (architecture, options) in RELEASES.items():
        torch.manual_seed(0)
        model, processor = new_model(architecture, PROCESSOR, **options)
        # Weights that start at zero would hide the layers before them.
        for weight in model.trained_parameters().values():
            weight.data += 0.1 * torch.randn_like(weight)
        save_release(model, processor, f"releases/{name}")
        arrays |= outputs_of(*load_model(f"releases/{name}"), name)

    widths = {"patch_width": 8, "edge_width": 8, "region_width": 16, "region_blocks": 1, "fragments": 5}
    options = {"model": BACKBONE | SMALL | widths, "processor": {"grid": [4, 6], "superpixels": 8}}
    train(
        ["dataset"], scratch / "segmenter", Settings("segmenter", steps=30, validations=1, **options, **usual), scratch
    )
    segmenter = load_segmenter(scratch / "segmenter")
    # So short a run is sure of nothing, and would find no object.
    segmenter.model.object_head[-1].bias.data[3] += 6
    save_release(segmenter.model, segmenter.processor, "releases/segmenter")
    view = np.load("view.npz")
    found = load_segmenter("releases/segmenter")(view["image"])
    assert len(found.labels) > 2
    arrays |= {f"segmenter-{name}": value for name, value in found._asdict().items()}
    pipe = load_pipeline("run")
    for key, option in {"with": {"masks": view["masks"]}, "without": {"segmenter": "releases/segmenter"}}.items():
        graph = SceneGraph.from_dict(pipe(view["image"], threshold=0, **option))
        arrays |= {f"{key}-masks-{name}": value for name, value in arrays_of(graph).items()}
        arrays[f"{key}-masks-names"] = [item.name for item in graph.objects]
    np.savez_compressed("expected/models.npz", **arrays)


def write_graphs():
    scene = read_scene("scenes/den.obj", up="z", unit="ft", objects=READING["objects"])
    annotate(scene, cameras=CAMERAS, progress=False).save("measured.json")
    predict(np.load("view.npz")["image"], model="run", segmenter="releases/segmenter").graph.save("predicted.json")
    arrays = {}
    for name in ("measured", "predicted"):
        arrays |= graph_arrays(SceneGraph.load(f"{name}.json"), name)
    np.savez_compressed("expected/graphs.npz", **arrays)


def write_benchmark(scratch):
    shared = {"model": BACKBONE | SMALL, "processor": PROCESSOR, "steps": 2, "batch_size": 2, "precision": "fp32"}
    del shared["model"]["blocks"]
    rows = rows_of(shared, {"pair_width": 8}, {"token_grid": [3, 3]}, ONE_PASS, {})
    preset = Preset("tiny", rows, hours=1, row_share=0.1, learning_rates=(0.01,), scenes=None, workers=1, bootstrap=4)
    run_benchmark("dataset", "benchmark", preset, "releases/segmenter", scratch / "cache")
    # Seven more checkpoints, and the other rows' predictions, would add nothing but size.
    shutil.rmtree("benchmark/models")
    for folder in list(Path("benchmark/predictions").iterdir()):
        if not folder.name.startswith(("onepass-", "objects-")):
            shutil.rmtree(folder)
    for log in Path("benchmark/steps").glob("*.log"):
        log.unlink()


def write_adapter():
    texts = [f"{prompt(task, text)} {form}" for task, text, form in islice(pairs(0), 500)]
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(texts, vocab_size=400, special_tokens=["<end>"], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, eos_token="<end>")
    tokenizer.save_pretrained("language")
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(tokenizer), tie_word_embeddings=True, initializer_range=0.2, **sizes)
    LlamaForCausalLM(config).save_pretrained("language")
    train_adapter(Path("adapter"), 60, "language")
    tokens = tokenizer("what is on the table?", return_tensors="pt")["input_ids"]
    with torch.no_grad():
        logits = local.load_model("adapter").network(tokens).logits[0, -1]
    assert all(weight.any() for weight in load_file("adapter/adapter_model.safetensors").values())
    np.savez_compressed("expected/adapter.npz", tokens=tokens, logits=logits)


def write_metrics():
    main(["init", "metrics", "--metrics-only"])
    references = np.stack([array_from_row(row) for row in open_split("dataset", "test")])
    predictions = np.random.default_rng(0).random(references.shape, np.float32)
    np.savez_compressed("expected/metrics.npz", predictions=predictions, references=references)
    views = {"predictions": list(predictions), "references": list(references)}
    names = sorted(os.listdir("metrics"))
    write_json("expected/metrics.json", {name: evaluate.load(f"metrics/{name}").compute(**views) for name in names})


def write_region():
    space = Space(read_scene("scenes/den.obj", **READING))
    write_vdb(place(space, 'next_to("cup", 0.03) & above("cup", 30)'), "region.vdb")
    points = np.random.default_rng(0).uniform((0.87, 0.77, 0.58), (1.13, 1.03, 0.65), (200, 3)).round(4)
    found = read_vdb("region.vdb", points)
    values = {name: grid.pop("values") for name, grid in found["grids"].items()}
    write_json("expected/region.json", found)
    np.savez_compressed("expected/region.npz", points=points, **values)


if __name__ == "__main__":
    Path(sys.argv[1], "expected").mkdir(parents=True)
    # Relative paths keep this machine's out of the files, and float32 keeps its processor out.
    os.chdir(sys.argv[1])
    torch.cpu.get_capabilities = dict
    torch.set_num_threads(1)
    datasets.disable_progress_bars()
    with TemporaryDirectory() as scratch:
        write_scenes()
        write_dataset()
        write_backbone()
        write_models(Path(scratch))
        write_graphs()
        write_benchmark(Path(scratch))
        write_adapter()
        write_metrics()
        write_region()
    for lock in list(Path().rglob("*.lock")):
        lock.unlink()
