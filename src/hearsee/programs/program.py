"""`hearsee.Program`: the methods of a `.pte` file or a bundle, as functions of NumPy arrays."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from hearsee.engine.devices import Device, choose
from hearsee.errors import InputError, MissingMethodError
from hearsee.models.bundle import Bundle, open_bundle
from hearsee.programs.arguments import ArgumentChecker
from hearsee.programs.claims import with_stated_axes
from hearsee.programs.options import ProgramOptions
from hearsee.programs.runners import ConstantRunner, Engine, OwnEngine, Runner
from hearsee.programs.source import Source
from hearsee.pte.signature import Signature

if TYPE_CHECKING:
    from hearsee.engine.trace import Trace


class Method:
    """Call it with one argument for each input. It gives a list. Several threads may call it at once."""

    def __init__(self, name: str, source: Source, runner: Runner, stated: Any) -> None:
        self.name, self.runner, self._label = name, runner, f"{source.path}: {name.rpartition('/')[2]}"
        self.signature = with_stated_axes(runner.signature, stated)
        self.checked = ArgumentChecker(self.signature, self._label)

    @property
    def device(self) -> Device:
        """Where it runs now."""
        return self.runner.device

    def __call__(self, *inputs: Any) -> list[Any]:
        arguments, sizes = self.checked(inputs)
        try:
            return self.runner.run(arguments, sizes)
        except InputError as error:
            raise InputError(f"{self._label}: failed on these inputs: {error}") from error

    def __repr__(self) -> str:
        return f"{self.name}{self.signature}"


class Program(Mapping[str, Method]):
    """A `.pte` file, a manifest, a bundle's folder or a hub id. A method is compiled when it is first looked up.

    The options are `device`, `threads` and `engine`, and a bundle's `backend`, `precision`, `size` and `revision`.
    In a bundle of several files a method is `component/method`, or `component` if that has only one.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Bundle,
        *,
        notify: Callable[[str], None] = lambda stage: None,
        **options: Any,
    ) -> None:
        settings = ProgramOptions(**options)
        make: Callable[[Source, ProgramOptions, Callable[[str], None]], Engine] = OwnEngine
        if settings.engine == "executorch":
            from hearsee.programs.executorch import ExecutorchEngine

            make = ExecutorchEngine
        elif settings.device != "auto":
            choose(settings.device)  # a missing GPU should not wait for a download
        self.bundle = model if isinstance(model, Bundle) else open_bundle(model, settings)
        self.sources = {component: Source(path, self.bundle.name) for component, path in self.bundle.files.items()}
        self._engines = {component: make(source, settings, notify) for component, source in self.sources.items()}
        self._homes = {
            f"{component}/{method}" if component else method: (component, method)
            for component, source in self.sources.items()
            for method in source.is_constant
        }
        self._methods: dict[str, Method] = {}
        self._lock = Lock()

    @property
    def license(self) -> str | None:
        """As the manifest or the hub states it."""
        return self.bundle.license

    @property
    def task(self) -> str | None:
        """pose, speech-to-text, text-to-speech, or else what the manifest claims first."""
        from hearsee.programs.tasks import task_of

        return task_of(self.bundle, {name: self.declared(name) for name in self.computing()})

    @property
    def paths(self) -> list[Path]:
        """Of the files that it is read from, and all others that its manifests name."""
        manifests = [self.bundle.root / name for one in self.bundle.offered for name in one.paths]
        return [*manifests, *(path for one in self.sources.values() for path in [one.path, *one.data_paths])]

    def computing(self, component: str | None = None) -> list[str]:
        """The names of the methods that do more than return constants."""
        homes = self._homes.items()
        return [
            name
            for name, (its, method) in homes
            if component in (None, its) and not self.sources[its].is_constant[method]
        ]

    def full_name(self, name: str | None) -> str:
        """Of a method, of a component's only method, or, for None, of the only one of all."""
        if name in self._homes:
            return str(name)
        if len(found := self.computing(name)) == 1:
            return found[0]
        problem = "has several methods" if found else f"has no method {name!r}" if name else "has only constant methods"
        raise MissingMethodError(f"{self.bundle.name}: {problem}; choose one of {', '.join(found or self._homes)}")

    def source_of(self, name: str) -> Source:
        return self.sources[self._homes[self.full_name(name)][0]]

    def declared(self, name: str) -> Signature:
        """The signature as the file states it, which needs no compiling. That of a `Method` may be narrower."""
        return self.source_of(name).declared(self.own_name(name))

    def own_name(self, name: str) -> str:
        """Of a method within its file."""
        return self._homes[self.full_name(name)][1]

    def trace(self, name: str, *inputs: Any) -> "Trace":
        """The result of each of the file's operators, in a call that starts from the initial state."""
        from hearsee.programs.taps import traced

        arguments, _ = self[name].checked(inputs)
        return traced(self.source_of(name), self.own_name(name), arguments, self[name].device)

    def reset(self) -> None:
        """Put all state that methods keep between calls, such as K/V caches, back to how it began."""
        for engine in self._engines.values():
            engine.reset()

    def __getitem__(self, name: str) -> Method:
        name = self.full_name(name)
        with self._lock:
            if name not in self._methods:
                component, method = self._homes[name]
                source = self.sources[component]
                is_constant = source.is_constant[method]
                runner = ConstantRunner(source, method) if is_constant else self._engines[component].runner(method)
                self._methods[name] = Method(name, source, runner, None if source.has_schema else self._stated(name))
            return self._methods[name]

    def _stated(self, name: str) -> Any:
        """What the manifest says of a method."""
        component, method = self._homes[name]
        methods = self.bundle.variant.parts[component].methods if self.bundle.variant else None
        return methods.get(method) if isinstance(methods, dict) else None

    def __contains__(self, name: object) -> bool:
        return name in self._homes or (isinstance(name, str) and len(self.computing(name)) == 1)

    def __iter__(self) -> Iterator[str]:
        return iter(self._homes)

    def __len__(self) -> int:
        return len(self._homes)

    def __repr__(self) -> str:
        return f"Program({self.bundle.name!r}: {', '.join(self)})"

    __eq__, __hash__ = object.__eq__, object.__hash__  # a mapping's equality would compile every method
