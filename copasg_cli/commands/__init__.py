"""One module per subcommand, with `add_arguments(parser)` and `run(args)`. Each imports its work inside `run`."""
