"""One module a subcommand of `jaxdlg`, each with `add_arguments` and `run`."""
