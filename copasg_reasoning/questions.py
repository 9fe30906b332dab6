"""Questions in plain words: a language model makes a query, which runs behind the guard."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from copasg_datasets.errors import InputError
from copasg_datasets.graph import SceneGraph
from copasg_reasoning.cypher import tokens
from copasg_reasoning.database import open_database
from copasg_reasoning.language.forms import REFUSAL
from copasg_reasoning.language.queries import to_cypher
from copasg_reasoning.language.reading import free_reply, read, writes_freely
from copasg_reasoning.language.text import check_length
from copasg_reasoning.schema import Unanswerable
from copasg_reasoning.tables import format_table, printable

CANNOT_ANSWER = "The graph cannot answer that. It holds which objects there are, their sizes, and how they are placed."


@dataclass(frozen=True)
class Answer:
    """A query and its result. If the graph cannot answer, `note` says why, and there is no query and no row.

    `cut_off` says that there were more rows, and `objects` has the ids of the objects that the rows name.
    """

    query: str | None
    columns: list[str] = field(default_factory=list)
    rows: list[list[Any]] = field(default_factory=list)
    note: str | None = None
    cut_off: bool = False
    objects: tuple[int, ...] = ()

    def __str__(self) -> str:
        if self.query is None:
            return printable(self.note or "")
        return (
            f"{printable(' '.join(self.query.splitlines()))}\n\n{format_table(self.columns, self.rows, self.cut_off)}"
        )

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {key: value for key, value in vars(self).items() if key != "objects"}


def ask(
    graph: SceneGraph | str | Path,
    question: str,
    llm: str | None = None,
    neo4j: str | None = None,
    view: int | None = None,
    plain: bool = False,
) -> Answer:
    """Answer a question about a graph or a graph's file. The model stays loaded for the next one.

    `llm` is a `transformers` model, a folder with an adapter, or `MODEL@ADDRESS` of an OpenAI-compatible server.
    `plain` is the paper's way, for comparison: the model gets the schema and writes Cypher, without adapter or grammar.
    """
    check_length("question", question)
    graph = graph if isinstance(graph, SceneGraph) else SceneGraph.load(graph)
    with open_database(graph, neo4j, view) as database:
        try:
            query = _query(graph, question, llm, view, plain)
            try:
                result = database.query(query)
            except Unanswerable:
                raise
            except InputError as error:
                raise InputError(f"The model wrote:\n  {printable(query[:1000])}\n{error}") from error
        except Unanswerable as reason:
            return Answer(None, note=str(reason))
    return Answer(query, result.columns, result.rows, None, result.cut_off, result.objects)


def _query(graph: SceneGraph, question: str, llm: str | None, view: int | None, plain: bool) -> str:
    if writes_freely(llm, plain):
        if query := free_reply("question", question, graph.objects, llm):
            _check_titles(query, graph)
            return query
    else:
        form, names = read("question", question, graph.objects, llm)
        if form.head != REFUSAL:
            return to_cypher(form, names, graph, view)
    raise Unanswerable(CANNOT_ANSWER)


def _check_titles(query: str, graph: SceneGraph) -> None:
    """A query for a label that no object has would find nothing, which reads as an answer."""
    found = list(tokens(query))
    for before, key, sign, value in zip(found, found[1:], found[2:], found[3:]):
        compares = before.value in ".{," and key.value in ("label", "name") and sign.value in (":", "=")
        if compares and value.kind == "string" and all(getattr(i, key.value) != value.value for i in graph.objects):
            raise Unanswerable(f"No object of the scene has the {key.value} {value.value!r}.")
