"""Every name that the release's manual and cards show can still be imported from where they show it."""

from pkgutil import resolve_name

import pytest

SHOWN = {
    "copasg_builders": "BuildError Caster Renderer Scene SceneObject Space annotate build draw_region find_poses "
    "place_cameras read_cameras read_scene read_vdb scene_from_row write_vdb",
    "copasg_builders.sources.catalogue": "assets",
    "copasg_builders.sources.infinigen": "generate_scene read_output render_cycles",
    "copasg_builders.sources.infinigen.collect": "main",
    "copasg_builders.sources.rooms": "furnish_room generate_room",
    "copasg_datasets": "PREDICATES Camera CopaSG InputError SceneGraph Thresholds array_from_row draw_graph draw_row "
    "export_psg graph_from_row open_split to_labels",
    "copasg_datasets.classes": "CLASSES",
    "copasg_metrics": "TABLE_3 load match_masks median_over_views score",
    "copasg_metrics.module": "Module",
    "copasg_models": "arrays_of fuse load_model load_pipeline load_segmenter new_model predict save_checkpoint",
    "copasg_models.hub": "push_to_hub",
    "copasg_models.prediction": "predict",
    "copasg_models.train": "main",
    "copasg_reasoning": "Answer ask open_database place to_expression",
    "copasg_reasoning.cypher": "quote",
    "copasg_reasoning.database": "Limits",
    "copasg_reasoning.language.train": "main",
}


@pytest.mark.parametrize("module", SHOWN)
def test_the_names_are_there(module):
    assert [name for name in SHOWN[module].split() if not hasattr(resolve_name(f"{module}:"), name)] == []
