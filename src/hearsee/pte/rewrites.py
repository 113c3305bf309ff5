from typing import Literal

Target = Literal["cpu", "gpu", "standard"]


def rewritten(t, target):
    return t.outputs
