"""Pieces of SDF and MJCF, and what the tests of simulators' scenes look at."""

import json


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def labels(scene):
    return {item.name: item.label for item in scene.objects}


def bounds(scene, name):
    return next(item.bounds for item in scene.objects if item.name == name)


def middle(scene, name):
    return bounds(scene, name).mean(axis=0)


def box(size="1 1 1"):
    return f"<box><size>{size}</size></box>"


def part(shape=None, inside="", role="visual", name=None):
    return f'<{role} name="{name or role}">{inside}<geometry>{shape or box()}</geometry></{role}>'


def link(inside=None, pose="", name="link"):
    return f'<link name="{name}">{pose and f"<pose>{pose}</pose>"}{part() if inside is None else inside}</link>'


def model(name, inside=None, pose=""):
    return f'<model name="{name}">{pose and f"<pose>{pose}</pose>"}{link() if inside is None else inside}</model>'


def include(uri, inside="", attributes=""):
    return f"<include {attributes}><uri>{uri}</uri>{inside}</include>"


def save_world(path, inside):
    return save(path, f'<?xml version="1.0"?><sdf version="1.9"><world name="default">{inside}</world></sdf>')


def save_model(folder, content):
    save(folder / "model.config", '<model><sdf version="1.4">old.sdf</sdf><sdf version="1.10">new.sdf</sdf></model>')
    save(folder / "old.sdf", f"<sdf>{model('outdated')}</sdf>")
    save(folder / "new.sdf", f"<sdf>{content}</sdf>")
    return folder


def save_mjcf(path, world, rest=""):
    return save(path, f"<mujoco>{rest}<worldbody>{world}</worldbody></mujoco>")
