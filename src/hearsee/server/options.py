"""The options of the server, and its limits."""

from dataclasses import dataclass

from hearsee.engine.options import DeviceOptions, option
from hearsee.errors import OptionError
from hearsee.live.options import DEFAULT_MODEL as LIVE_MODEL
from hearsee.live.origins import is_loopback
from hearsee.pose.options import DEFAULT_MODEL as POSE_MODEL
from hearsee.stt.options import DEFAULT_MODEL as STT_MODEL
from hearsee.tts.options import DEFAULT_MODEL as TTS_MODEL

MOST_PIXELS = 110_000_000  # a phone's largest photo fits
MOST_PHOTO_BYTES = 100 << 20
MOST_CHARACTERS = 10_000
MOST_PAUSES = 600  # seconds in one text
MOST_JSON_BYTES = 1 << 20  # also of a WebSocket message
MOST_LISTENERS = 4
MOST_SILENCE = 60  # seconds within an upload


@dataclass(frozen=True)
class ServerOptions(DeviceOptions):
    host: str = option("127.0.0.1", "The address to listen on. Any but this computer's own needs --api-key.")
    port: int = option(8000, "0 takes a free one.", within=(0, 65_535))
    api_key: str | None = option(
        None, "Clients must send this.  [default: HEARSEE_API_KEY, which other users cannot see]"
    )
    names: str | None = option(None, "More host names that clients may call it by, with commas between them.")
    stt: str = option(STT_MODEL, "The model for files. Each of the four may be none.")
    live: str | None = option(
        None, f"The model for live captions.  [default: {LIVE_MODEL}, or --stt if that is changed]"
    )
    tts: str = option(TTS_MODEL, "The model for speech.")
    pose: str = option(POSE_MODEL, "The model for poses.")
    max_upload: int = option(2048, "Megabytes in one audio or video file.", within=(1, 1 << 20))
    max_hours: float = option(5.0, "Hours of sound in one file.", within=(0.001, 1000))
    max_requests: int = option(32, "Requests at once, uploading or waiting ones too.", within=(1, 1000))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.api_key or is_loopback(self.host)):
            raise OptionError(
                f"others can reach {self.host or 'every address'}, so it needs a key: set HEARSEE_API_KEY"
            )

    @property
    def models(self) -> dict[str, str]:
        """By task."""
        live = self.live or (LIVE_MODEL if self.stt == STT_MODEL else self.stt)
        return {"stt": self.stt, "live": live, "tts": self.tts, "pose": self.pose}
