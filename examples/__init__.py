"""The tables that the docs use. `ssmcast init` writes them out."""
