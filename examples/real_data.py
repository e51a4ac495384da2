"""gpured on two data sets that come with scikit-learn: a photograph and handwritten digits.

Needs scikit-learn and Pillow. Each result is computed on the default device (the GPU, if there is
one) and on the CPU. The two must have the same bits, and must agree with gpured.oracle.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits, load_sample_image
from sklearn.linear_model import LogisticRegression

import gpured as gr
from gpured import oracle


def require(condition: Any, claim: str) -> None:
    if not condition:
        raise SystemExit(f"  FAILED: {claim}")
    print(f"  ok: {claim}")


def on_both_devices(name: str, values: NDArray[Any], axis: int | tuple[int, ...]) -> Any:
    """Run one of gpured's reductions on the default device, and confirm it on the CPU."""
    reduce = getattr(gr, name)
    resident = gr.to_device(values)
    result = reduce(resident, axis=axis)
    on_cpu = reduce(values, axis=axis, device="cpu")
    require(
        result.tobytes() == on_cpu.tobytes(),
        f"{name} has the same bits on the default device ({resident.device}) and the CPU",
    )
    return result


def photograph() -> None:
    image = load_sample_image("china.jpg").astype(np.float32)
    print(f"Mean red, green and blue of china.jpg, {image.shape[1]} x {image.shape[0]}, float32")
    means = on_both_devices("mean", image, axis=(0, 1))
    require(np.array_equal(means, oracle.mean(image, axis=(0, 1))), "the means are the oracle's")
    print(f"  gpured: {means}")
    # NumPy adds each channel's pixels one at a time, to a float32 total that outgrows them.
    print(f"  NumPy:  {image.mean(axis=(0, 1))}")


def digits() -> None:
    pixels, labels = load_digits(return_X_y=True)
    pixels = pixels / 16
    model = LogisticRegression(max_iter=1000).fit(pixels[::2], labels[::2])
    scores, labels = model.decision_function(pixels[1::2]), labels[1::2]
    print(f"A classifier's scores for {len(scores)} digits that it has not seen")

    predictions = on_both_devices("argmax", scores, axis=1)
    require(
        np.array_equal(predictions, oracle.argmax(scores, axis=1)),
        "the predictions are the oracle's",
    )

    normalisers = on_both_devices("logsumexp", scores, axis=1)
    expected = oracle.logsumexp(scores, axis=1)
    ulp = np.spacing(np.maximum(abs(expected), abs(scores.max(axis=1))))
    require(
        (abs(normalisers - expected) <= 3 * ulp).all(), "logsumexp is within 3 ulp of the oracle"
    )

    log_loss = gr.mean(normalisers - scores[np.arange(len(labels)), labels])
    print(f"  accuracy {gr.mean(predictions == labels):.1%}, log loss {log_loss:.4f}")


if __name__ == "__main__":
    photograph()
    digits()
