"""`hearsee run`."""

from pathlib import Path
from typing import Any

import click

from hearsee.cli.diagnostics import Diagnostics
from hearsee.cli.flags import flags_for, options_in, values_for
from hearsee.cli.terminal import status, write_result
from hearsee.programs.options import ProgramOptions


@click.command()
@click.argument("model")
@click.argument("inputs", nargs=-1, type=Path)
@click.option("--method", help="The method to call.  [default: the only one]")
@click.option("-o", "--output", type=Path, metavar="PATH", help="The .npy or .npz file to write the results to.")
@flags_for(ProgramOptions)
@flags_for(Diagnostics)
def run(model: str, inputs: tuple[Path, ...], method: str | None, output: Path | None, **options: Any) -> None:
    """Call a method of a .pte file or a bundle on the arrays in INPUTS, which are .npy or .npz files.

    MODEL is a .pte file, a config.json, a folder or a hub id. Without --output, each result is summed up in a line.
    """
    from hearsee.engine.views import describe
    from hearsee.programs import files
    from hearsee.programs.program import Program

    diagnostics = options_in(options, Diagnostics)
    diagnostics.check([output], inputs)
    if output:
        files.check_results_fit(output)
    arguments = files.read_arguments(inputs)
    with diagnostics.profiled(), status() as line:
        program = Program(model, notify=line.begin, **values_for(ProgramOptions, options))
        diagnostics.check([output], program.paths)
        name = program.full_name(method)
        if output:
            files.check_results_fit(output, program.declared(name))
        arguments = files.with_bfloat16(arguments, program.declared(name))
        results = program[name](*arguments)
    if output:
        files.write_results(output, results)
    for index, one in enumerate([] if output else results):
        write_result(f"output{index}  {describe(one) if hasattr(one, 'shape') else repr(one)}\n")
    if diagnostics.trace:
        program.trace(name, *arguments).save(diagnostics.trace)
