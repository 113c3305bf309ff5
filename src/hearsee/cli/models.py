"""`hearsee models`."""

import json
import os

import click

from hearsee.cli.terminal import write_result
from hearsee.errors import ModelError


@click.group(invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="List as JSON, with sizes in bytes.")
@click.pass_context
def models(context: click.Context, as_json: bool) -> None:
    """List the models on this computer, with their size and licence."""
    if context.invoked_subcommand:
        return
    from hearsee.models.stored import stored_models

    stored = stored_models()
    if as_json:
        names = ("name", "license", "downloaded_bytes", "compiled_bytes")
        write_result(json.dumps([{name: getattr(model, name) for name in names} for model in stored], indent=2) + "\n")
    elif not stored:
        click.echo("No models yet. `hearsee transcribe` downloads one when it is first needed.", err=True)
    else:
        width = max(len(model.name) for model in stored)
        write_result(f"{'MODEL':{width}}  {'DOWNLOADED':>10}  {'COMPILED':>10}  LICENCE\n")
        for model in stored:
            sizes = f"{_megabytes(model.downloaded_bytes):>10}  {_megabytes(model.compiled_bytes):>10}"
            write_result(f"{model.name:{width}}  {sizes}  {model.license or 'unknown'}\n")


@models.command()
@click.argument("names", nargs=-1, required=True)
def remove(names: tuple[str, ...]) -> None:
    """Delete what was downloaded and compiled for these models.

    Downloads lie in the Hugging Face cache, so other programs that use the same files will fetch them again.
    A folder of your own is never touched.
    """
    from hearsee.models.locate import full_name
    from hearsee.models.stored import stored_models
    from hearsee.pose.yolo.sources import HUB_IDS as POSE_IDS
    from hearsee.stt.whisper.sources import HUB_IDS
    from hearsee.tts.sources import HUB_IDS as SPEECH_IDS

    known = HUB_IDS | POSE_IDS | SPEECH_IDS
    stored = {model.name: model for model in stored_models()}
    paths = {name: os.path.abspath(name) for name in names if name not in known}  # noqa: PTH100  (as bundles are named)
    wanted = dict.fromkeys(paths[name] if paths.get(name) in stored else full_name(name, known) for name in names)
    if missing := [name for name in wanted if name not in stored]:
        raise ModelError(f"{missing[0]}: is not stored; `hearsee models` lists what is")
    for model in map(stored.__getitem__, wanted):
        freed = model.downloaded_bytes + model.compiled_bytes
        model.remove()
        write_result(f"Removed {model.name} ({_megabytes(freed)})\n")


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB" if size else "-"
