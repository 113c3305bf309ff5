"""`hearsee serve`."""

import os
import sys
from importlib.util import find_spec
from typing import Any

import click

from hearsee.cli.flags import flags_for, options_in
from hearsee.errors import OptionError, extra
from hearsee.media.tables import printable
from hearsee.server.options import ServerOptions


@click.command()
@flags_for(ServerOptions)
def serve(**flags: Any) -> None:
    """Serve a page, OpenAI's audio routes, poses and live captions on this computer."""
    options = options_in(flags | {"api_key": flags["api_key"] or os.environ.get("HEARSEE_API_KEY")}, ServerOptions)
    if not all(map(find_spec, ("fastapi", "python_multipart", "uvicorn", "websockets"))):
        raise OptionError(f"serving needs {extra('server')}")
    from hearsee.server import app

    app.serve(options, lambda text: print(f"hearsee: {printable(text)}", file=sys.stderr, flush=True))
