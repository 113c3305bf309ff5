"""Tells the user, after a first download, of a licence that restricts what they may do."""

import warnings

from hearsee.errors import HearseeWarning

_TERMS = {
    "agpl-3.0": "the AGPL-3.0 licence, which also covers what is built on them; Ultralytics sells a commercial one",
    "openrail": "the OpenRAIL-M licence, which forbids some uses, such as passing a voice off as a real person's",
}


def state_licence(name: str, licence: str) -> None:
    terms = _TERMS.get(licence.lower(), f"the {licence} licence")
    warnings.warn(f"{name}: the weights are under {terms}", HearseeWarning, stacklevel=2)
