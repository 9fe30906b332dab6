"""The project as users get it: installed from a wheel or a git URL, and used far from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.test_imports import FOLDERS, ROOT

OFFLINE = ("--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir")
CALLS = """
import datasets, evaluate, sys, torch
from transformers import AutoModel, AutoProcessor

rows = datasets.load_dataset("copasg")["train"]
model = AutoModel.from_pretrained("copasg-onepass-rgb", trust_remote_code=True)
processor = AutoProcessor.from_pretrained("copasg-onepass-rgb", trust_remote_code=True)
with torch.no_grad():
    scores = [model(**processor(row["image"], row["segmentation"])).logits[0, :, :, 0] for row in rows]
assert evaluate.load("copasg_map").compute(predictions=scores, references=rows)["map"] > 0.7
assert AutoModel.from_pretrained("trained", trust_remote_code=True).config.model_type == "copasg_boxes"
assert sys.modules["copasg_metrics"].__file__.startswith(sys.prefix) and "open3d" not in sys.modules
"""


def run(*command, **options):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of its own with all that git does not ignore, so that work is tested before it is committed."""
    folder = tmp_path_factory.mktemp("repository")
    run("git", "init", "--bare", folder)
    settings = "core.compression=0", "user.name=test", "user.email=test@localhost", "commit.gpgsign=false"
    git = "git", f"--git-dir={folder}", f"--work-tree={ROOT}", *(part for line in settings for part in ("-c", line))
    run(*git, "add", ".", cwd=ROOT)
    run(*git, "commit", "--no-verify", "--message=All")
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built in a clone that has been used, and so is strewn with caches."""
    clone = tmp_path_factory.mktemp("clone")
    run("git", "clone", repository, clone)
    for package in list(clone.rglob("__init__.py")):
        (package.parent / "__pycache__").mkdir()
        (package.parent / "__pycache__" / "kernel.nbi").touch()
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", clone / "dist", clone)
    return next(clone.glob("dist/*.whl"))


def source_files(repository):
    """The installed name of each file in our packages."""
    paths = run("git", f"--git-dir={repository}", "ls-files").splitlines()
    return {
        package + path.removeprefix(folder)
        for package, folder in FOLDERS.items()
        for path in paths
        if path.startswith(f"{folder}/")
    }


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(repository, wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == source_files(repository)


def test_a_git_url_installs_the_same_files(repository, tmp_path):
    run(sys.executable, "-m", "pip", "install", *OFFLINE, "--no-compile", "-t", tmp_path, f"git+{repository.as_uri()}")
    installed = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}
    assert {name for name in installed if ".dist-info/" not in name} == source_files(repository) | {"bin/copasg"}


def test_building_and_the_hugging_face_calls_work_outside_the_checkout(wheel, tmp_path):
    prefix, home = tmp_path / "venv", tmp_path / "home"
    python, site = prefix / "bin/python", Path(sysconfig.get_path("purelib", "venv", {"base": str(prefix)}))
    venv.create(prefix, symlinks=True)
    run(sys.executable, "-m", "pip", "--python", python, "install", *OFFLINE, "--no-compile", wheel)
    # This lends our dependencies. The .pth files among them, which lead to the checkout, are not followed.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    lend_kernels(site / "copasg_builders")
    home.mkdir()
    (home / "short.yaml").write_text("architecture: boxes\nsteps: 2\nvalidations: 1\n")
    caches = {name: str(tmp_path / name) for name in ("HF_DATASETS_CACHE", "HF_MODULES_CACHE", "HF_METRICS_CACHE")}
    there = {"cwd": home, "env": os.environ | caches | {"PYTHONPATH": ""}}

    run(prefix / "bin/copasg", "build", "--scenes", 1, "--views", 2, **there)
    run(prefix / "bin/copasg", "init", **there)
    training = "-m", "copasg_models.train", "--dataset", "copasg", "--output", "trained", "--config", "short.yaml"
    run(python, "-m", "accelerate.commands.launch", "--num_processes=1", *training, **there)
    run(python, "-c", CALLS, **there)
    shutil.rmtree(home)


def lend_kernels(installed):
    """Spare a minute of compiling. Numba takes a cache for its source's own if their times and sizes agree."""
    for source in (ROOT / "builders").rglob("*.py"):
        if (copy := installed / source.relative_to(ROOT / "builders")).exists():
            shutil.copystat(source, copy)
            (copy.parent / "__pycache__").mkdir(exist_ok=True)
            for cached in source.parent.glob(f"__pycache__/{source.stem}.*.nb[ic]"):
                shutil.copy(cached, copy.parent / "__pycache__")
