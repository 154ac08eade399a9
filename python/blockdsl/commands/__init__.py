"""The subcommands of `blockdsl`. Each has `add_arguments` and `run`, and its help as docstring."""
