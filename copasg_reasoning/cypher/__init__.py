"""Cypher: the schema of a graph, the guard on queries, and the engines that run them."""

from copasg_reasoning.cypher.tokens import quote

__all__ = ["quote"]
