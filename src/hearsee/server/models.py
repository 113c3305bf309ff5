"""The models that were named at the start. One that is missing leaves the others working."""

import asyncio
import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from hearsee.errors import HearseeError, ModelError
from hearsee.server.errors import ApiError
from hearsee.server.options import ServerOptions

_DATE = r"-\d{4}-\d\d-\d\d$"  # that OpenAI gives a snapshot
_OPENAI_NAMES = {
    "stt": ("whisper-1", "gpt-transcribe", "gpt-4o-transcribe", "gpt-4o-mini-transcribe"),
    "tts": ("tts-1", "tts-1-hd", "gpt-4o-mini-tts"),
}


class Models:
    def __init__(self, options: ServerOptions, log: Callable[[str], None]) -> None:
        self._options, self._log = options, log
        self._loaded = {task: Future[Any]() for task in options.models}
        for one in self._loaded.values():
            one.set_running_or_notify_cancel()  # or a client that leaves would cancel it for all

    def start(self) -> None:
        threading.Thread(target=self._load_all, name="hearsee-models", daemon=True).start()

    async def get(self, task: str, name: str | None = None) -> Any:
        """It waits while the model loads. `name` is the client's, and only ever compared."""
        if name is not None and not {name, re.sub(_DATE, "", name)} & set(names := self._names(task)):
            raise ApiError(
                404,
                f"this server has no model {name[:99]!r}; take {' or '.join(names[:2])}",
                "model",
                "model_not_found",
            )
        try:
            return await asyncio.wrap_future(self._loaded[task])
        except HearseeError as error:
            raise ApiError(503, str(error), code="model_not_available") from None

    def states(self) -> dict[str, str]:
        return {
            task: "loading" if not one.done() else "missing" if one.exception() else "ready"
            for task, one in self._loaded.items()
        }

    def listed(self) -> list[dict[str, Any]]:
        """As OpenAI lists them, and with each one's task, state and choices."""
        rows = []
        for task, state in self.states().items():
            about: dict[str, Any] = {"task": task, "state": state}
            if state == "missing":
                about["reason"] = str(self._loaded[task].exception())
            elif state == "ready":
                model = self._loaded[task].result()
                about |= {name: getattr(model, name) for name in ("languages", "voices") if hasattr(model, name)}
            rows += [
                {"id": name, "object": "model", "created": 0, "owned_by": "hearsee"} | about
                for name in self._names(task)
            ]
        return rows

    def _names(self, task: str) -> list[str]:
        own = self._options.models[task]
        return [Path(own).resolve().name if os.path.lexists(own) else own, *_OPENAI_NAMES.get(task, ())]

    def _load_all(self) -> None:
        for task, name in self._options.models.items():
            try:
                self._loaded[task].set_result(self._load(task, name))
                self._log(f"{task}: {name} is ready")
            except Exception as error:  # or its requests would wait for ever
                self._loaded[task].set_exception(ModelError(str(error)))
                if name != "none":
                    self._log(f"{task}: {error}")

    def _load(self, task: str, name: str) -> Any:
        import hearsee

        if name == "none":
            raise ModelError(f"the server was started with --{task} none")
        if task == "live" and name == self._options.stt:
            return self._loaded["stt"].result()
        kind: Callable[..., Any] = {"tts": hearsee.Speaker, "pose": hearsee.PoseEstimator}.get(
            task, hearsee.Transcriber
        )
        settings = {"device": self._options.device, "threads": self._options.threads}
        return kind(name, notify=lambda stage: self._log(f"{task}: {stage}"), **settings)
