"""The checks of `hearsee check`. They test a file's arithmetic, and say nothing of a phone's driver."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from hearsee.engine.devices import choose
from hearsee.errors import CacheError, HearseeError, InputError
from hearsee.models.bundle import RUNNABLE_BACKENDS, Bundle
from hearsee.programs.agreement import disagreement
from hearsee.programs.arguments import made_up, sizes_at
from hearsee.programs.claims import absent_files, false_claims
from hearsee.programs.compiled import About
from hearsee.programs.files import with_bfloat16
from hearsee.programs.options import CheckOptions
from hearsee.programs.program import Program
from hearsee.programs.runners import GraphRunner
from hearsee.programs.taps import overflow_risks
from hearsee.programs.variants import differences
from hearsee.pte.signature import Signature

_SIZES = {"the smallest size": 0, "the middle size": 0.5, "the largest size": 1}
# Of the relative error between two variants, by the coarser one. Rounding stays well below; a wrong export is near 1.
_TOLERANCES = {"fp32": 1e-3, "fp16": 0.03, "bf16": 0.1}
_QUANTISED_TOLERANCE = 0.3


@dataclass(frozen=True)
class Finding:
    subject: str  # a variant, or one of its methods
    check: str
    verdict: Literal["ok", "failed", "skipped"]
    reason: str = ""


@dataclass(frozen=True)
class _Call:
    label: str
    arguments: list[Any]
    results: list[Any]


class Checker:
    """Later variants are compared with the first that has the same method, so the best should come first.

    `inputs` replace made-up ones. They are for `method`, or for the only one.
    """

    def __init__(self, options: CheckOptions, inputs: Sequence[Any] | None = None) -> None:
        self._options, self._inputs, self._gpu = options, inputs, choose(options.device)
        self._references: dict[tuple[str, str], tuple[Bundle, list[_Call]]] = {}

    def findings(self, bundles: list[Bundle]) -> Iterator[Finding]:
        runnable = [one for one in bundles if not one.variant or one.variant.backend in ("", *RUNNABLE_BACKENDS)]
        for bundle in bundles:
            yield from self._of_bundle(bundle, must_run=bundle in runnable or not runnable)

    def _of_bundle(self, bundle: Bundle, must_run: bool) -> Iterator[Finding]:
        variant = bundle.variant
        subject = f"{variant.size} {variant}".strip() if variant else bundle.files[""].name
        if variant and [str(one) for one in bundle.offered if one.size == variant.size].count(str(variant)) > 1:
            subject += f" ({next(iter(bundle.files.values())).name})"
        if variant:
            yield from _judged(subject, "files", partial(absent_files, bundle))
        if variant and not all(path.exists() for path in bundle.files.values()):
            return
        try:
            program = Program(bundle, device="cpu", threads=self._options.threads)
        except HearseeError as error:
            yield Finding(subject, "opens", "failed", str(error))
            return
        if variant:
            yield from _judged(subject, "manifest", partial(false_claims, bundle, program.sources))
        is_for_one = self._options.method or self._inputs is not None
        names = [one for one in program.computing() if not is_for_one or one == program.full_name(self._options.method)]
        if not must_run:
            yield Finding(subject, "runs", "skipped", "hearsee cannot run this backend")
        for name in names if must_run else []:
            yield from self._of_method(f"{subject}: {name}", program, name)

    def _of_method(self, subject: str, program: Program, name: str) -> Iterator[Finding]:
        calls: list[_Call] = []
        yield from _judged(subject, "runs", partial(self._run, program, name, calls))
        if not calls:
            return
        yield from _judged(subject, "finite", partial(_not_finite, calls))
        risks = partial(
            overflow_risks, program.source_of(name), program.own_name(name), [one.arguments for one in calls]
        )
        yield from _judged(subject, "fits float16", risks)
        if self._gpu.is_gpu:
            yield from _judged(subject, "GPU as CPU", partial(self._on_gpu, program.bundle, name, calls))
        else:
            yield Finding(subject, "GPU as CPU", "skipped", "no GPU is in use")
        variant, sizes = program.bundle.variant, {one.size for one in program.bundle.offered} - {""}
        size = variant.size if variant and len(sizes) > 1 else ""
        first, expected = self._references.setdefault((size, name), (program.bundle, calls))
        if first is not program.bundle:
            yield from _judged(subject, f"as {first.variant}", partial(self._against, first, expected, program, name))

    def _run(self, program: Program, name: str, calls: list[_Call]) -> Iterator[str]:
        """Fills `calls`."""
        for label, attempts in self._trials(program[name].signature, program.source_of(name).has_schema).items():
            faults = []
            for arguments in attempts:
                try:
                    calls.append(_Call(label, arguments, _fresh(program, name, arguments)))
                    break
                except InputError as error:
                    faults.append(_with(label, str(error)))
            else:
                yield faults[0]

    def _trials(self, signature: Signature, has_schema: bool) -> dict[str, Iterable[list[Any]]]:
        """For each size, arguments to try in turn, since it is not known which integers are valid."""
        if self._inputs is not None:
            return {"": [with_bfloat16(list(self._inputs), signature)]}
        if not has_schema:  # unless it is told otherwise, PyTorch exports for sizes from 2 up
            axes = signature.axes.items()
            signature = signature.with_axes(
                {
                    name: replace(one, low=2) if (one.low, one.step) == (1, 1) and one.high > 1 else one
                    for name, one in axes
                }
            )
        guess = "" if has_schema else " (a guess, since the file has no get_model_schema)"
        sizes = {label + guess * (share < 1): sizes_at(signature, share) for label, share in _SIZES.items()}
        sizes = {"": sizes[min(sizes)]} if len({str(one) for one in sizes.values()}) == 1 else sizes
        return {label: map(partial(made_up, signature, one), (1, 0)) for label, one in sizes.items()}

    def _on_gpu(self, bundle: Bundle, name: str, calls: list[_Call]) -> Iterator[str]:
        program = Program(bundle, device=self._gpu.id, threads=self._options.threads)
        for call in calls:
            ours, theirs = (_by_name(one) for one in (call.results, _fresh(program, name, call.arguments)))
            if fault := disagreement(ours, theirs, _about(program, name)):
                yield _with(call.label, fault)

    def _against(self, first: Bundle, expected: list[_Call], program: Program, name: str) -> Iterator[str]:
        variants = [one.variant for one in (first, program.bundle) if one.variant]
        usual = max(
            _QUANTISED_TOLERANCE if one.is_quantised else _TOLERANCES.get(one.precision, 1e-3) for one in variants
        )
        tolerance, ranked = self._options.tolerance or usual, _about(program, name).ranked
        for call in expected:
            for fault in differences(call.results, _fresh(program, name, call.arguments), ranked, tolerance):
                yield _with(call.label, fault)


def _judged(subject: str, check: str, faults: Callable[[], Iterable[str]]) -> Iterator[Finding]:
    found: list[str] = []
    try:
        found += faults()
    except CacheError:
        raise
    except HearseeError as error:
        found.append(str(error))
    yield from [Finding(subject, check, "failed", one) for one in found] or [Finding(subject, check, "ok")]


def _about(program: Program, name: str) -> About:
    runner = program[name].runner
    assert isinstance(runner, GraphRunner)
    return runner.about


def _fresh(program: Program, name: str, arguments: list[Any]) -> list[Any]:
    program.reset()
    return program[name](*arguments)


def _with(label: str, fault: str) -> str:
    return f"at {label}: {fault}" if label else fault


def _by_name(results: list[Any]) -> dict[str, Any]:
    return {f"output{index}": one for index, one in enumerate(results) if isinstance(one, np.ndarray)}


def _not_finite(calls: list[_Call]) -> Iterator[str]:
    for call in calls:
        for name, result in _by_name(call.results).items():
            if count := int((~np.isfinite(result)).sum()):
                yield _with(call.label, f"{name} has {count:,} of {result.size:,} values that are NaN or infinite")
