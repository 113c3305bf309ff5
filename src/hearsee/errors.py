"""Failures that a user can cause and mend. Each message is one line that names the file and the cause."""


class HearseeError(Exception):
    """The base of every expected failure."""


class MediaError(HearseeError):
    """An input cannot be read, or an output cannot be written."""


class ModelError(HearseeError):
    """A model cannot be found, downloaded, compiled or loaded."""


class CacheError(ModelError):
    """The model is not at fault: its compiled form cannot be stored."""


class MissingMethodError(ModelError, KeyError):
    """A program has no method of that name."""

    __str__ = ModelError.__str__  # KeyError's would quote the message


class InputError(HearseeError, ValueError):
    """A text cannot be said, or the arguments of a program's method have the wrong number, dtype, sizes or values."""


class DeviceError(HearseeError):
    """A GPU is missing, gives wrong results, or has failed."""

    def detached(self) -> "DeviceError":
        """The same error without its traceback, whose frames would keep the failed model in the GPU's memory."""
        return type(self)(*self.args)


class WrongResultError(DeviceError):
    """A GPU has computed something that cannot be right."""


class OutOfMemoryError(DeviceError):
    """A GPU has too little free memory. A smaller model or precision may still fit."""


class OptionError(HearseeError, ValueError):
    """An option has a value that cannot be used."""


class HearseeWarning(UserWarning):
    """The job went on, but not quite as asked: part of the input was lost or is in doubt, or a device gave way."""


def cause(error: BaseException) -> str:
    """A library's exception as one line, without the errno and path that `str()` adds."""
    return (getattr(error, "strerror", None) or str(error).strip() or type(error).__name__).splitlines()[0]


def extra(name: str) -> str:
    """How to get an extra, by a command that works however hearsee was installed."""
    from importlib.metadata import requires

    wanted = (one.partition(";") for one in requires("hearsee") or ())
    packages = " ".join(f'"{package}"' for package, _, marker in wanted if name in marker)
    return f"the {name} extra: pip install {packages}"
