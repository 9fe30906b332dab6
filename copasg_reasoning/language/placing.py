"""A placement request in plain words as an expression."""

from functools import cache

from copasg_builders.annotation import annotate
from copasg_builders.scene import Scene
from copasg_datasets.graph import SceneGraph
from copasg_reasoning.cypher.schema import Unanswerable
from copasg_reasoning.database import open_database
from copasg_reasoning.language.forms import REFUSAL, Form, Things
from copasg_reasoning.language.names import Names
from copasg_reasoning.language.queries import to_cypher
from copasg_reasoning.language.reading import free_reply, read, writes_freely
from copasg_reasoning.language.terms import write_expression

NO_PLACE = 'That names no place. Say where, by the objects of the scene: "on the table, within 50 cm of the lamp".'


def translate(words: str, scene: Scene | SceneGraph, llm: str | None, plain: bool) -> str:
    if writes_freely(llm, plain):
        if expression := free_reply("request", words, scene.objects, llm):
            return expression
        raise Unanswerable(NO_PLACE)
    form, names, _ = read("request", words, scene.objects, llm)
    if form.head == REFUSAL:
        raise Unanswerable(NO_PLACE)
    return expression_of(form, names, scene)


def expression_of(form: Form, names: Names, scene: Scene | SceneGraph) -> str:
    """An anchor that is picked by its relations is looked up in the scene's graph, which is measured only then."""

    @cache
    def graph() -> SceneGraph:
        return scene if isinstance(scene, SceneGraph) else annotate(scene, progress=False)

    def pick(things: Things) -> list[int]:
        query, assumed = to_cypher(Form("List", (things,)), names, graph())
        if assumed:
            raise Unanswerable(f"It is not clear which {things.nouns[0].lower()} is meant. {assumed[0]}")
        with open_database(graph()) as database:
            ids = database.query(query).objects
        if not ids:
            raise Unanswerable(f"No {things.nouns[0].lower()} of the scene is placed as the request says.")
        return [at for at, item in enumerate(graph().objects) if item.id in ids]

    return write_expression(form, names, [item.front is not None for item in scene.objects], pick)
