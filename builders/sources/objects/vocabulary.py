"""The words that people and exporters use in the names of objects. A `_` joins the words of a phrase."""

from copasg_datasets.classes import CLASSES


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SYNONYMS = {
    "art": "artwork painting picture poster photo picture_frame photo_frame",
    "bathtub": "tub",
    "bed": "crib cot bed_frame",
    "blanket": "comforter duvet quilt bed_spread blanket_throw",
    "book": "magazine book_stack",
    "chair": "armchair stool barstool",
    "cup": "mug teacup",
    "cutlery": "fork knife spoon chopstick",
    "floor": "flooring ground",
    "fridge": "refrigerator freezer",
    "fruit": "apple banana pear",
    "light": "lamp chandelier sconce lantern spotlight light_fixture",
    "oven": "stove cooker",
    "pillar": "column",
    "pillow": "cushion pillow_throw cushion_throw",
    "plant": "houseplant flower cactus plant_pot flower_pot planter",
    "rug": "carpet mat doormat rug_runner carpet_runner",
    "screen": "tv television monitor",
    "shelf": "shelves shelving bookshelf bookcase cabinet cupboard sideboard tv_stand",
    "sink": "basin washbasin",
    "sofa": "couch settee loveseat",
    "table": "desk nightstand",
    "wall": "skirting skirting_board baseboard",
    "wineglass": "wine_glass",
}
_OTHER_THINGS = _words(
    """bag basket bench bike bicycle bin blind candle car chest clock computer counter countertop crate curtain
    dresser dryer fan faucet fireplace guitar heater jar jug kettle keyboard ladder laptop mouse ottoman outlet pen
    pencil person phone piano printer radiator remote sculpture shoe shower socket speaker stair staircase statue
    switch teapot toaster toy tray tree vent wardrobe washer washing_machine coffee_machine toilet_paper toilet_brush
    shower_head table_cloth table_linen bed_linen oven_cloth shoe_box toy_box window_box desk_globe"""
)

LABELS = {
    **{word.replace("_", ""): word.replace("_", " ") for word in (*CLASSES, *_OTHER_THINGS)},
    **{word.replace("_", ""): label for label, words in _SYNONYMS.items() for word in words.split()},
}
"""From a word, or a phrase without its spaces, to the label of the thing that it names."""

PARTS = _words(
    """leg foot feet top tabletop seat backrest arm armrest headrest headboard footboard handle knob hinge drawer lid
    base shade lampshade bulb stem pole frame panel pane glass board plank body head wheel cover leaf leaves soil cord
    cable button rail rod stand holder hook sill bracket cap part"""
)
ACCESSORIES = _words(
    """sheet skirt valance runner throw slipcover protector topper liner pad placemat doily napkin coaster centerpiece
    centrepiece ornament figurine organizer organiser caddy tidy divider rack hanger mount clamp clip case
    sleeve strap mitt mitten glove magnet sticker decal tag label sign note memo calendar planner notebook notepad
    blotter timer thermometer bell stop stopper wedge knocker wreath key roll tissue plunger cleaner freshener
    brush sponge soap gel dispenser strainer drainer squeegee cork opener saucer spatula sharpener charger adapter
    plug controller control antenna router receiver toolbox"""
)
"""Things that are named after what they go with: a bed sheet is no bed. Materials and styles do not belong here."""
ARRANGEMENTS = _words("decor decoration decorations props items clutter stuff accessories setting")
"""What stands on a support, taken together: `Shelf_Decor`."""
SIDES = _words("back front left right side bottom upper lower middle")

SUPPORTS = _words("table shelf counter countertop dresser bench rug tray")
"""Things that others are put on, and often made children of so that they move along."""

OFTEN_PARTS = _words(
    "door window shelf pillow mattress blanket pot plate mirror screen light sink faucet hardware pillar counter "
    "countertop tray basket curtain blind fan vent switch socket keyboard speaker"
)
"""Things that may as well be a part of another: a cabinet's door, a sofa's pillow."""

PLACES = _words(
    "room bedroom bathroom livingroom diningroom classroom kitchen office hall hallway corridor lobby lounge garage "
    "house apartment building interior studio"
)
GROUPS = PLACES | _words(
    """root rootnode scene auxscene world collection layer level stage environment furniture furnishings props decor
    decoration decorations objects items assets models stuff clutter contents architecture structure set wrapper"""
)

FILLERS = _words(
    "mesh geo geom geometry node object obj model shape instance copy clone lod low high poly sm prefab default "
    "material group grp empty null transform xform primitive surface polysurface component armature untitled"
)
"""Words that exporters add, and that say nothing of what an object is."""

SHAPES = _words("cube box plane cylinder sphere icosphere cone torus circle rectangle line")

QUALIFIERS = (
    PLACES
    | SIDES
    | _words(
        """north south east west northeast northwest southeast southwest inner outer inside outside exterior int ext
        out rear far near main center centre long short big small large new old top living dining bath segment section
        piece tile tiles wood wooden brick concrete plaster paint painted stone marble parquet white black grey gray
        red green blue yellow support plane cube box slab"""
    )
)
"""What may follow `wall`, `floor` or `ceiling` in the name of one. Any other word names something fixed to it."""

PREPOSITIONS = _words("on in of with at by near under above over behind beside for from")
