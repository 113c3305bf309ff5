"""hearsee at its defaults and each peer at its fastest, as functions from (samples, language) to text."""

import subprocess
from pathlib import Path

from corpus import WORK
from ggml import write_ggml


def checkpoint(size):
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(f"openai/whisper-{size}", allow_patterns=["*.json", "*.txt", "*.safetensors"]))


def converted(kind, size):
    """The checkpoint in a peer's format, made on first use."""
    target, draft = WORK / f"{kind}-{size}", WORK / f"{kind}-{size}.draft"
    if not target.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        source = checkpoint(size)
        if kind == "ggml":
            write_ggml(source, draft, "q8_0")
        else:
            ct2 = ["ct2-transformers-converter", "--model", source, "--force", "--quantization", "int8"]
            ct2 += ["--copy_files", "tokenizer.json", "preprocessor_config.json", "--output_dir", draft]
            openvino = ["optimum-cli", "export", "openvino", "--model", source, "--weight-format", "int8"]
            openvino += ["--task", "automatic-speech-recognition-with-past", draft]
            subprocess.run(ct2 if kind == "ct2" else openvino, check=True, capture_output=True)
        draft.rename(target)
    return str(target)


def hearsee(size, threads):
    from hearsee import Transcriber

    model = Transcriber(size, device="cpu", threads=threads)
    return lambda samples, language: model.transcribe(samples, language=language).text


def faster_whisper(size, threads, batched=False):
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    model = WhisperModel(converted("ct2", size), device="cpu", compute_type="int8", cpu_threads=threads)
    runner, settings = (BatchedInferencePipeline(model), {"batch_size": 8}) if batched else (model, {})
    return lambda samples, language: "".join(
        segment.text for segment in runner.transcribe(samples, language=language, beam_size=1, **settings)[0]
    )


def faster_whisper_batched(size, threads):
    return faster_whisper(size, threads, batched=True)


def whisper_cpp(size, threads):
    from pywhispercpp.model import Model

    model = Model(converted("ggml", size), n_threads=threads, print_progress=False, redirect_whispercpp_logs_to=None)
    return lambda samples, language: " ".join(segment.text for segment in model.transcribe(samples, language=language))


def openvino(size, threads):
    from openvino_genai import WhisperPipeline

    model = WhisperPipeline(converted("openvino", size), "CPU", INFERENCE_NUM_THREADS=threads)
    return lambda samples, language: str(model.generate(samples, language=f"<|{language}|>", task="transcribe"))


ENGINES = {
    "hearsee": hearsee,
    "faster-whisper": faster_whisper,
    "faster-whisper batched": faster_whisper_batched,
    "whisper.cpp": whisper_cpp,
    "OpenVINO GenAI": openvino,
}
