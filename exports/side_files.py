"""A made-up indexer and made-up voices, in the formats of Supertonic's."""

import json
import unicodedata

import numpy as np

ROWS = 8321


def write_side_files(root, rows=ROWS):
    """The indexer has the scripts of the 31 languages, but only a few Chinese characters."""
    codes = [*range(32, 0x700), *range(0x900, 0x980), *range(0x1100, 0x1200), *range(0x2010, 0x20C0)]
    codes = [code for code in [*codes, *range(0x3000, 0x3100)] if unicodedata.category(chr(code))[0] != "C"]
    codes += range(0x4E00, 0x4E00 + ROWS - len(codes))
    indexer, random = np.full(1 << 16, -1), np.random.default_rng(0)
    indexer[codes] = random.permutation(ROWS) % rows
    (root / ("onnx" if (root / "onnx").is_dir() else "") / "unicode_indexer.json").write_text(
        json.dumps(indexer.tolist())
    )
    (root / "voice_styles").mkdir(exist_ok=True)
    for name in (f"{sex}{number}" for sex in "FM" for number in range(1, 6)):
        shapes = {"style_ttl": [1, 50, 256], "style_dp": [1, 8, 16]}
        style = {
            key: {"dims": dims, "data": random.normal(size=dims).round(4).tolist()} for key, dims in shapes.items()
        }
        (root / "voice_styles" / f"{name}.json").write_text(json.dumps(style))
