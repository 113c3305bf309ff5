"""The one rewrite that is for accuracy, and so is made in the plain graph too."""

from hearsee.graphs.rewrites.walk import Outputs, rewrite, users_in
from hearsee.graphs.tensor import Tensor, apply


def with_exact_sigmoids(outputs: Outputs) -> Outputs:
    """The runtime's sigmoid is right to 1e-7, so below -15 it is all error. A gate does not mind; a score does."""
    users = users_in(outputs)

    def is_gate(x: Tensor) -> bool:
        return all(
            one and (one.kind in ("Mul", "QuantizeLinear") or (one.kind in ("Transpose", "Reshape") and is_gate(one)))
            for one in users[x]
        )

    scores = [one for one in users if one.kind == "Sigmoid" and not is_gate(one)]
    exact = {one: apply("Reciprocal", apply("Exp", -one[0]) + 1) for one in scores}
    return rewrite(outputs, [], exact) if exact else outputs
