"""`hearsee inspect`."""

import json
from pathlib import Path
from typing import Any

import click

from hearsee.cli.flags import flags_for
from hearsee.cli.terminal import write_result
from hearsee.media.output import check_output, write_atomically
from hearsee.models.options import VariantOptions


@click.command()
@click.argument("model")
@flags_for(VariantOptions)
@click.option("--json", "as_json", is_flag=True, help="Describe as JSON.")
@click.option("--onnx", type=Path, metavar="PATH", help="Write a method as an ONNX file, as for Netron.")
@click.option("--method", help="The method for --onnx.  [default: the only one]")
def inspect(model: str, as_json: bool, onnx: Path | None, method: str | None, **options: Any) -> None:
    """Describe a .pte file or a bundle: its methods, sizes, delegates and bytes.

    MODEL is a .pte file, a config.json, a folder or a hub id. hearsee need not be able to run it.
    """
    if method and not onnx:
        raise click.UsageError("--method goes with --onnx")
    from hearsee.programs.description import as_text, description
    from hearsee.programs.program import Program

    program = Program(model, device="cpu", **options)
    if onnx:
        from hearsee.programs.compiler import export_onnx

        name = program.full_name(method)
        check_output(onnx, program.paths)
        write_atomically(onnx, export_onnx(program.source_of(name), program.own_name(name)))
    described = description(program)
    write_result(json.dumps(described, indent=2) + "\n" if as_json else as_text(described))
