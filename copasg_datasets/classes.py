"""Object classes: the label of each Infinigen factory, and which labels have a front (the paper's Tables 5 and 6)."""

FACTORIES = {
    "art": ("WallArt",),
    "balloon": ("Balloon",),
    "bathtub": ("Bathtub",),
    "bed": ("Bed",),
    "blanket": ("Blanket", "BoxComforter", "Comforter"),
    "book": ("BookColumn", "BookStack"),
    "bottle": ("Bottle",),
    "bowl": ("Bowl",),
    "chair": ("BarChair", "Chair", "OfficeChair"),
    "cup": ("Cup",),
    "cutlery": ("Chopsticks", "Fork", "Knife", "Spoon"),
    "dishwasher": ("Dishwasher",),
    "door": ("GlassPanelDoor", "LiteDoor", "LouverDoor", "PanelDoor"),
    "fridge": ("BeverageFridge",),
    "fruit": ("Fruit",),
    "hardware": ("Hardware",),
    "light": ("CeilingLight", "DeskLamp", "FloorLamp"),
    "mattress": ("Mattress",),
    "microwave": ("Microwave",),
    "mirror": ("Mirror",),
    "oven": ("Oven",),
    "pan": ("Pan",),
    "pillar": ("Pillar",),
    "pillow": ("Pillow",),
    "plant": ("LargePlantContainer", "PlantContainer"),
    "plate": ("Plate",),
    "pot": ("Pot",),
    "rock": ("BlenderRock",),
    "rug": ("Rug",),
    "screen": ("Monitor", "TV"),
    "shelf": ("CellShelf", "KitchenCabinet", "LargeShelf", "SimpleBookcase", "SingleCabinet", "TVStand"),
    "sink": ("Sink", "StandingSink"),
    "sofa": ("Sofa",),
    "table": ("CoffeeTable", "SideTable", "SimpleDesk", "TableDining"),
    "toilet": ("Toilet",),
    "towel": ("Towel",),
    "trinket": ("NatureShelfTrinkets",),
    "vase": ("Vase",),
    "window": ("Window",),
    "wineglass": ("Wineglass",),
}
LABEL_OF_FACTORY = {factory: label for label, factories in FACTORIES.items() for factory in factories}

STRUCTURE = ("wall", "floor", "ceiling")
"""Parts of the building. They are objects like any other, but never the subject of `on`."""

CLASSES = (*STRUCTURE, *FACTORIES)

HAS_FRONT = frozenset(
    "art bed chair dishwasher fridge microwave mirror oven screen shelf sink sofa toilet window".split()  # noqa: SIM905
)


def is_structure(label: str) -> bool:
    """Whether a label, in any letter case, names a wall, floor or ceiling."""
    return label.lower() in STRUCTURE


def has_no_front(label: str) -> bool:
    """Whether a label, in any letter case, names one of our classes that has no front."""
    return label.lower() in CLASSES and label.lower() not in HAS_FRONT
