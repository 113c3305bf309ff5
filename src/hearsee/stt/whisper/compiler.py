"""Compiles a checkpoint into a folder of graphs. Every build starts from a run in float32 on the CPU."""

import json
from dataclasses import replace
from pathlib import Path

from hearsee.engine.placement import Build
from hearsee.stt.whisper.checkpoint import Checkpoint
from hearsee.stt.whisper.cpu.compiler import CPU_BUILDERS, write_int8
from hearsee.stt.whisper.cpu.model import CpuWhisper
from hearsee.stt.whisper.gpu.compiler import write_for_gpu
from hearsee.stt.whisper.gpu.probe import write_reference
from hearsee.stt.whisper.hugging_face import HuggingFaceCheckpoint
from hearsee.stt.whisper.layers import Plan, write_graphs
from hearsee.stt.whisper.listener import Example, always_speech, fit_listener
from hearsee.stt.whisper.model import Encoded, Whisper
from hearsee.stt.whisper.parts import ENCODER_STATE
from hearsee.stt.whisper.scenes import scenes
from hearsee.stt.whisper.spec import FRAMES_PER_POSITION
from hearsee.stt.whisper.timing import with_timing
from hearsee.stt.whisper.trial import Trial, encode_unmerged, own_tokens
from hearsee.stt.windows import Window


def compile_checkpoint(source: Path, target: Path, build: Build, threads: int) -> None:
    checkpoint = open_checkpoint(source)
    stated = checkpoint.spec
    checkpoint.spec = replace(stated, alignment_heads=stated.alignment_heads or [[0, 0]])  # until they are found
    checkpoint.spec.save(target)
    checkpoint.vocabulary.save(target)
    write_graphs(CPU_BUILDERS, checkpoint, target, Plan(always_speech(checkpoint.spec.width), peaks=build.half))

    main, *rest = scenes(checkpoint.spec.mel_bins)
    model = CpuWhisper(target, threads, taps=True, pack=False)  # left mapped, to spare gigabytes
    held_out, *others = (_example(scene, encode_unmerged(model, scene)) for scene in rest)
    encoded = encode_unmerged(model, main)
    plan = Plan(fit_listener([_example(main, encoded), *others], held_out))
    tokens = own_tokens(model, main, encoded)
    reference = Trial.run(model, encoded, tokens)
    checkpoint.spec = with_timing(stated, checkpoint.vocabulary, reference, tokens, main)
    checkpoint.spec.save(target)
    if build.gpu:
        write_reference(target, model, main.power, tokens)
    del model  # its weights are about to be overwritten

    def rerun(other: Whisper) -> Trial:
        return Trial.run(other, encode_unmerged(other, main), tokens)

    report: dict[str, object] = {"listener": bool(plan.listener.weight.any())}
    if build.gpu:
        report |= write_for_gpu(checkpoint, target, plan, reference, build)
    elif build.precision == "float32":
        write_graphs(CPU_BUILDERS, checkpoint, target, plan)
    else:
        report |= write_int8(checkpoint, target, plan, reference, rerun, threads)
    (target / "report.json").write_text(json.dumps(report, indent=2))


def open_checkpoint(source: Path) -> Checkpoint:
    if source.is_dir():
        return HuggingFaceCheckpoint(source)
    from hearsee.stt.whisper.ggml import GgmlCheckpoint

    return GgmlCheckpoint(source)


def _example(scene: Window, encoded: Encoded) -> Example:
    labels = scene.speech[::FRAMES_PER_POSITION]
    return encoded[ENCODER_STATE][: len(labels)].copy(), labels
