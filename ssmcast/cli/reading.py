"""The options that say how a table is read, shared by every command that takes one."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields

from ssmcast.data_provider.tables import ReadOptions


def add_read_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the file (each is worked out from the file unless given)")
    for option in fields(ReadOptions):
        group.add_argument("--" + option.name.replace("_", "-"), **option.metadata)


def read_options(args: Namespace) -> ReadOptions:
    return ReadOptions(**{option.name: getattr(args, option.name) for option in fields(ReadOptions)})
