"""`hearsee check`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from hearsee.cli.flags import flags_for, options_in
from hearsee.cli.terminal import status, write_result
from hearsee.media.tables import printable
from hearsee.models.options import VariantOptions
from hearsee.programs.options import CheckOptions


@click.command()
@click.argument("model")
@click.argument("inputs", nargs=-1, type=Path)
@flags_for(CheckOptions)
@flags_for(VariantOptions)
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
def check(model: str, inputs: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Check a .pte file or a bundle, and exit with 1 if anything is wrong. This tests the file, not a phone's driver.

    MODEL is a .pte file, a config.json, a folder or a hub id. Every variant is checked, unless the options narrow
    them. INPUTS are .npy or .npz files to use in place of made-up inputs.
    """
    from hearsee.models.bundle import open_variants
    from hearsee.programs.checks import Checker, Finding
    from hearsee.programs.files import read_arguments

    checker = Checker(options_in(options, CheckOptions), read_arguments(inputs) if inputs else None)
    findings: list[Finding] = []
    with status() as line:
        bundles = open_variants(model, options_in(options, VariantOptions))
        line.begin("Checking")
        for one in checker.findings(bundles):
            if not as_json:
                heading = f"{one.subject}\n" * (not findings or findings[-1].subject != one.subject)
                verdict = one.verdict.upper() if one.verdict == "failed" else one.verdict
                line.print(printable(f"{heading}  {verdict:9}{one.check}{f': {one.reason}' * bool(one.reason)}\n"))
            findings.append(one)
    failed = sum(one.verdict == "failed" for one in findings)
    if as_json:
        write_result(json.dumps({"passed": not failed, "findings": list(map(asdict, findings))}, indent=2) + "\n")
    if failed:
        sys.exit(f"hearsee: {model}: {failed} of {len(findings)} checks failed")
