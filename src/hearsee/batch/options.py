"""The options of a batch."""

from dataclasses import dataclass

from hearsee.engine.options import Options, option


@dataclass(frozen=True)
class BatchOptions(Options):
    overwrite: bool = option(
        False, "Let outputs that hearsee names replace files that it did not write, or edited ones."
    )
    scheduler: str | None = option(None, "The address of a Dask cluster to spread the files over.")
