"""The guard's grammar for patterns."""

import itertools
import re
from dataclasses import dataclass, field

from copasg_datasets.errors import InputError
from copasg_datasets.predicates import PREDICATES
from copasg_reasoning.cypher.dialects import MAX_HOPS
from copasg_reasoning.cypher.expressions import Expressions
from copasg_reasoning.cypher.schema import TYPES
from copasg_reasoning.cypher.tables import printable

STAND_IN = r"\b[vh]\d+_"
"""A variable of the query, or one that the guard has added."""

ARROWS = (("-", "-"), ("-", "["), ("<", "-", "-"), ("<", "-", "["))


@dataclass
class Match:
    """What Ladybug needs spelt out for one MATCH: each single relationship's variable and types, and conditions."""

    steps: dict[str, set[str]] = field(default_factory=dict)
    conditions: list[str] = field(default_factory=list)


class Patterns(Expressions):
    def at_pattern(self) -> bool:
        """Whether a parenthesis opens here, and an arrow follows where it closes."""
        level = ahead = 0
        while self.peek(ahead).kind != "end":
            level += self.at("(", ahead=ahead) - self.at(")", ahead=ahead)
            ahead += 1
            if level <= 0:
                return self.at("(") and any(self.at(*arrow, ahead=ahead) for arrow in ARROWS)
        return False

    def match(self, lone: bool = False) -> str:
        match = Match()
        patterns = [self.chain(match)] if lone else self.several(lambda: self.path(match))
        # In Cypher, one MATCH never uses a relationship twice.
        conditions = match.conditions + [
            f"id({one}) <> id({other})"
            for (one, types), (other, other_types) in itertools.combinations(match.steps.items(), 2)
            if types & other_types
        ]
        if not lone and self.take("WHERE"):
            parts = self.logic()
            conditions += parts[::2] if set(parts[1::2]) <= {"AND"} else [f"({' '.join(parts)})"]
        where = " AND ".join(_postponed(conditions, list(match.steps)))
        return f"MATCH {', '.join(patterns)}" + (f" WHERE {where}" if where else "")

    def path(self, match: Match) -> str:
        named = self.closed(f"{self.variable()} = ", "=") if self.at("=", ahead=1) else ""
        if search := self.take_one_of("SHORTESTPATH (", "ALLSHORTESTPATHS (").lower()[:-2]:
            return named + self.form(search, self.closed(self.chain(match, f"{search} hops"), ")"))
        return named + self.chain(match)

    def chain(self, match: Match, hops: str = "hops") -> str:
        text = self.node()
        while any(self.at(*arrow) for arrow in ARROWS):
            left = self.take_one_of("< -", "-").replace(" ", "")
            detail = self.relationship(match, hops)
            self.expect("-")
            right = "->" if self.take(">") else "-"
            arrow = f"-[{detail}]-" if (left, right) == ("<-", "->") else f"{left}[{detail}]{right}"
            text += arrow + self.node()
        return text

    def node(self) -> str:
        self.expect("(")
        variable = self.variable() if self.at_name() else ""
        if self.take(":") and (label := self.name()).lower() != "object":
            wanted = printable(label.lower())
            raise InputError(f"Every node is an Object. For one kind of object, write (a {{label: '{wanted}'}}).")
        demands = _map([*self.dialect.scope.items(), *self.demands()])
        return self.closed(f"({variable}:{self.dialect.label}{demands})", ")")

    def relationship(self, match: Match, hops: str) -> str:
        hidden = f"h{self.place}_"
        variable, length, demands = "", "", []
        types: list[str] = []
        if self.take("["):
            variable = self.variable() if self.at_name() else ""
            while self.take_one_of("| :", "|") if types else self.take(":"):
                types.append(self.type_())
            if self.take("*"):
                length = self.form(hops, *self.hop_limits())
            demands = self.demands()
            self.expect("]")
        types = list(dict.fromkeys(types or PREDICATES))
        if self.dialect.walks and not length:
            variable = variable or hidden
            match.steps[variable] = set(types)
            if len(match.steps) > MAX_HOPS:
                raise InputError(f"One MATCH may hold at most {MAX_HOPS} relationships.")
            match.conditions += [f"{variable}.{key} = ({value})" for key, value in demands]
            demands = []
        return f"{variable}:{'|'.join(f'`{self.dialect.prefix}{name}`' for name in types)}{length}{_map(demands)}"

    def type_(self) -> str:
        name = self.name()
        if name.lower() not in TYPES:
            raise InputError(f"There is no relation '{printable(name)}'. There are: {', '.join(TYPES)}.")
        return self.held(name.lower())

    def hop_limits(self) -> tuple[str, str]:
        least = self.number() if self.peek().kind == "number" else ""
        most = least
        if self.take(".."):
            most = self.number() if self.peek().kind == "number" else ""
        limits = least or "1", most or str(MAX_HOPS)
        if not all(limit.isdigit() and int(limit) <= MAX_HOPS for limit in limits):
            raise InputError(f"A path's length must be a whole number up to {MAX_HOPS}.")
        return limits

    def demands(self) -> list[tuple[str, str]]:
        """The properties that a node or relationship must have, and their values."""
        if not self.take("{"):
            return []
        return self.several(lambda: (self.closed(self.property(), ":"), self.expression()), "}")


def _map(entries: list[tuple[str, str]]) -> str:
    return f" {{{', '.join(f'{key}: {value}' for key, value in entries)}}}" if entries else ""


def _postponed(conditions: list[str], steps: list[str]) -> list[str]:
    """The same conditions, of which Ladybug can test only those on one node before it has followed all `steps`.

    Ladybug 0.21 and 0.22 lose and invent rows when they filter between one hop and the next.
    """
    if len(steps) < 2:
        return conditions
    early: list[str] = []
    late: list[str] = []
    for condition in conditions:
        variables = set(re.findall(STAND_IN, condition))
        (late if len(variables) > 1 or variables & set(steps) else early).append(condition)
    followed = " AND ".join(f"id({step}) IS NOT NULL" for step in steps)
    return [*early, f"CASE WHEN {followed} THEN {' AND '.join(late)} END"] if late else early
