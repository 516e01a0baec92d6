"""The gate on a classifier's top-1 accuracy."""

from fractions import Fraction

from npusim.explore.classes.scores import Accuracy
from npusim.explore.gates.gate import Gate


def accuracy_gate(accuracy: Accuracy, least_percent: Fraction) -> Gate:
    percent = Fraction(100 * accuracy.top1, accuracy.samples)
    passed = percent >= least_percent
    found = f"the top-1 accuracy of {float(percent):.4g}% ({accuracy.top1:,} of {accuracy.samples:,})"
    message = f"{found} {'reaches' if passed else 'is under'} {float(least_percent):g}%"
    return Gate("min_accuracy", passed, message, {"percent": float(percent), "least": float(least_percent)})
