"""Opens the places that the user has named for captions. A new one is a module, an option, and a row here."""

from collections.abc import Callable
from contextlib import ExitStack

from hearsee.live.backlog import Backlog
from hearsee.live.captions import Sink
from hearsee.live.chatbox import chatbox, following_mute
from hearsee.live.files import subtitle_file, text_file
from hearsee.live.options import SinkOptions
from hearsee.live.overlay import overlay


def open_sinks(options: SinkOptions, backlog: Backlog, announce: Callable[[str], None], stack: ExitStack) -> list[Sink]:
    """All but the voice, which needs a model."""
    if options.osc and options.osc_mute_port:
        stack.enter_context(
            following_mute(options.osc_mute_port, lambda on: backlog.signal("mute" if on else "unmute"))
        )
    named = [
        options.text_file and text_file(options.text_file),
        options.subtitles and subtitle_file(options.subtitles),
        options.overlay is not None and overlay(options.overlay, announce),
        options.osc and chatbox(options.osc),
    ]
    return [stack.enter_context(one) for one in named if one]
