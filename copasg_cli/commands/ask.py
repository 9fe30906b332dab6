"""Ask a scene graph a question in plain words."""

import argparse
import json

from copasg_cli.options import add_database_options, add_llm_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("graph", metavar="GRAPH", help="a graph.json")
    parser.add_argument("question", metavar="QUESTION", help='such as "what is on the table?"')
    add_llm_option(parser)
    add_database_options(parser)
    parser.add_argument("--json", action="store_true", help="print the query and its result as JSON")


def run(args: argparse.Namespace) -> None:
    from copasg_reasoning import ask

    answer = ask(args.graph, args.question, args.llm, args.neo4j, args.view)
    print(json.dumps(answer.to_dict()) if args.json else answer)
