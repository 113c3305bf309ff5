"""The matrix's ratios as bars."""

import numpy as np
from matplotlib.figure import Figure

PEERS = {
    **dict.fromkeys(("openvino", "openvino_batch"), "OpenVINO GenAI"),
    **{"faster_whisper": "faster-whisper", "supertonic_sdk": "makers' SDK", "piper": "piper-tts"},
    **{"ultralytics": "Ultralytics, OpenVINO", "executorch": "ExecuTorch"},
}


def save_chart(ratios, path):
    """`ratios` has a small and a large input's for each feature and peer."""
    figure = Figure((8, 0.42 * len(ratios) + 1), layout="constrained")
    axes, rows = figure.subplots(), np.arange(len(ratios))
    for column, (size, colour) in enumerate({"small input": "#9ecae1", "large input": "#2171b5"}.items()):
        widths = [its[column] for its in ratios.values()]
        axes.bar_label(axes.barh(rows + 0.38 * column - 0.19, widths, 0.38, color=colour, label=size), fmt=" %.1fx")
    axes.axvline(1, color="grey", linewidth=1, label="the peer")
    axes.axvline(2, color="#d94801", linewidth=1, linestyle="--", label="the goal")
    axes.set_yticks(rows, [f"{name} ({PEERS[peer]})" for name, peer in ratios])
    axes.set_xlabel("Times as fast as the peer, from Python, on two cores")
    axes.invert_yaxis(), axes.margins(x=0.08), axes.legend(loc="lower right", frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
