"""Command-line flags, derived from the options classes."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeVar

import click

from hearsee.engine.options import Options, kind_of
from hearsee.stt.options import DEFAULT_MODEL

_Command = TypeVar("_Command", bound=Callable[..., None])
_Options = TypeVar("_Options", bound=Options)


model_flag = click.option(
    "-m",
    "--model",
    default=DEFAULT_MODEL,
    show_default=True,
    help="A size (tiny, base, small, medium, turbo, large), hub id, folder, GGML file or ExecuTorch bundle.",
)


def flags_for(options: type[Options]) -> Callable[[_Command], _Command]:
    """A decorator that gives a command one flag for each field."""

    def decorate(command: _Command) -> _Command:
        for field in reversed(fields(options)):
            kind = kind_of(field)
            is_pair = kind is bool and field.default is not False
            flag, choices = field.name.replace("_", "-"), field.metadata["choices"]
            names = [field.metadata["short"], f"--{flag}/--no-{flag}" if is_pair else f"--{flag}"]
            command = click.option(
                *filter(None, names),
                type=click.Choice(choices) if choices else kind,
                is_flag=kind is bool or None,
                default=field.default,
                show_default=True,
                metavar=field.metadata["metavar"],
                help=field.metadata["help"],
            )(command)
        return command

    return decorate


def options_in(values: Mapping[str, Any], options: type[_Options]) -> _Options:
    return options(**values_for(options, values))


def values_for(options: type[Options], values: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: values[field.name] for field in fields(options)}
