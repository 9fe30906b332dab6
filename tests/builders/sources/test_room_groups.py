from copasg_builders import read_scene
from tests.support.scene_writers import Gltf


def test_the_innermost_group_with_a_rooms_name_gives_the_room(tmp_path):
    gltf = Gltf()

    def thing(name, x):
        return gltf.box(name, (x, 0, 0), (x + 0.5, 1, 0.5))

    bedroom = gltf.node("Bedroom_2", thing("Bed", 5), thing("Chair", 6), gltf.node("Bathroom", thing("Toilet", 9)))
    kitchen = gltf.node("Kitchen", thing("Oven", 0), thing("Chair", 2))
    table = gltf.node("Kitchen_Table", thing("Top", 20), thing("Leg", 20))
    gltf.node("House", kitchen, bedroom, table, gltf.box("Floor", (0, -0.1, 0), (7, 0, 3)))
    scene = read_scene(gltf.save(tmp_path / "house.glb"))
    rooms = {item.name: [room.name for room in item.rooms] for item in scene.graph_objects(scene.frame)}
    assert rooms == {
        **{name: ["Kitchen"] for name in ("Oven", "Chair")},
        **{name: ["Bedroom_2"] for name in ("Bed", "Chair#2")},
        "Toilet": ["Bathroom"],
        "Kitchen_Table": [],
        "Floor": ["Kitchen", "Bedroom_2"],
    }
