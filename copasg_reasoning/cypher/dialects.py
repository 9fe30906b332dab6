"""What may be called in a query, and how each engine spells it so that both give the same answer."""

from dataclasses import dataclass, field

SERVER_LABEL = "CopasgObject"
SERVER_PREFIX = "copasg_"
"""On a server, our relationship types and bookkeeping properties start with this."""

MAX_HOPS = 30

AGGREGATES = ("avg", "collect", "count", "max", "min", "sum")

_FUNCTIONS = {
    0: "pi rand",
    1: "abs acos asin atan avg ceil collect cos count degrees endNode exp floor head last length log log10 ltrim max "
    "min nodes radians relationships round rtrim sign sin size sqrt startNode sum tan toFloat toInteger toLower "
    "toString toUpper trim",
    2: "atan2 left range right round split substring",
    3: "range replace substring",
}
"""The functions that keep their spelling unless a dialect has another, by their number of arguments."""


def _call(name: str, count: int) -> tuple[str, str]:
    return f"{name.lower()}/{count}", f"{name}({', '.join(['{}'] * count)})"


SHARED = {
    **dict(_call(name, count) for count, names in _FUNCTIONS.items() for name in names.split()),
    **dict(_call("coalesce", count) for count in range(1, 9)),
    "id/1": "({0}).`id`",
    "labels/1": "CASE WHEN ({0}) IS NULL THEN NULL ELSE ['Object'] END",
    "lower/1": "toLower({0})",
    "properties/1": "({0})",
    "upper/1": "toUpper({0})",
}


@dataclass(frozen=True)
class Dialect:
    """`forms` has a template for each function, as "name/number of arguments", and for each construct that differs.

    `scope` is a property that every node must have, and `walks` says that the engine would let a pattern use one
    relationship twice.
    """

    forms: dict[str, str]
    label: str
    prefix: str = ""
    scope: dict[str, str] = field(default_factory=dict)
    walks: bool = False


LADYBUG = Dialect(
    SHARED
    | {
        "endnode/1": "end_node({0})",
        "exp/1": "pow(2.718281828459045, {0})",
        "head/1": "list_extract({0}, CASE WHEN size({0}) > 0 THEN 1 END)",
        "last/1": "list_extract({0}, CASE WHEN size({0}) > 0 THEN -1 END)",
        "log/1": "ln({0})",
        "rand/0": "random()",
        "round/1": "floor(({0}) + 0.5)",
        "split/2": "string_split({0}, {1})",
        "startnode/1": "start_node({0})",
        "substring/2": "substring({0}, ({1}) + 1, 2147483647)",
        "substring/3": "substring({0}, ({1}) + 1, {2})",
        "sum/1": "coalesce(sum({0}), 0)",
        "tofloat/1": "to_double({0})",
        "tointeger/1": "to_int64(to_double({0}) - to_double({0}) % 1)",
        "tostring/1": "CASE typeof({0}) WHEN 'BOOL' THEN lower(to_string({0})) "
        "WHEN 'DOUBLE' THEN regexp_replace(to_string({0}), '0{{1,5}}$', '') ELSE to_string({0}) END",
        "type/1": "CASE WHEN ({0}).`predicate` IS NOT NULL THEN label({0}) END",
        # The last THEN sets the type of all, so `THEN 0 ELSE 0.4` would round. This one has their common type.
        "case": "CASE {0}WHEN false THEN coalesce({2}) ELSE {1} END",
        "index": "list_extract({0}, CASE WHEN ({1}) >= size({0}) OR ({1}) + size({0}) < 0 THEN NULL "
        "WHEN ({1}) < 0 THEN {1} ELSE ({1}) + 1 END)",
        "slice": "list_slice({0}, CASE WHEN ({1}) < 0 THEN {1} ELSE ({1}) + 1 END, "
        "CASE WHEN ({2}) < 0 THEN ({2}) - 1 ELSE {2} END)",
        "filter": "list_filter({1}, {0} -> {2})",
        "transform": "list_transform({1}, {0} -> {2})",
        "hops": "* TRAIL {0}..{1}",
        "shortestpath hops": "* SHORTEST {0}..{1}",
        "allshortestpaths hops": "* ALL SHORTEST {0}..{1}",
        "shortestpath": "{0}",
        "allshortestpaths": "{0}",
    },
    label="Object",
    walks=True,
)


def neo4j_dialect(key: int) -> Dialect:
    """Neo4j's Cypher, in which a pattern matches only the graph that was loaded under `key`."""
    forms = {
        "type/1": f"substring(type({{0}}), {len(SERVER_PREFIX)})",
        "case": "CASE {0}ELSE {1} END",
        "index": "{0}[{1}]",
        "slice": "{0}[{1}..{2}]",
        "filter": "[{0} IN {1} WHERE {2}]",
        "transform": "[{0} IN {1} | {2}]",
        **dict.fromkeys(["hops", "shortestpath hops", "allshortestpaths hops"], "*{0}..{1}"),
        "shortestpath": "shortestPath({0})",
        "allshortestpaths": "allShortestPaths({0})",
    }
    return Dialect(SHARED | forms, SERVER_LABEL, SERVER_PREFIX, {f"{SERVER_PREFIX}graph": str(key)})
