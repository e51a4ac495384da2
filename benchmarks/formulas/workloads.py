"""Each formula's inputs, size and targets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import inputs, with_arrays, with_gpured
from .inputs import Inputs

DEFAULT_SCALE = {"cuda": 1.0, "cpu": 0.005}


@dataclass(frozen=True)
class Formula:
    function: str  # its name in each of the with_* modules
    make_inputs: Callable[[int, str], Inputs]
    count: int  # of rows, points or frames
    target: float = 1  # the most that gpured's time may be on a GPU, over the fastest peer's

    def inputs(self, scale: float, device: str) -> Inputs:
        return self.make_inputs(max(round(scale * self.count), 2), device)

    @property
    def with_gpured(self) -> Any:
        return getattr(with_gpured, self.function)

    @property
    def with_arrays(self) -> Any:
        return getattr(with_arrays, self.function)


FORMULAS = {
    "ragged log(exp)": Formula("ragged_log_exp", inputs.padded_rows, 10**6),
    "registration cost": Formula("registration_cost", inputs.matched_clouds, 10**7),
    "quaternion matrix": Formula("quaternion_matrix", inputs.trajectory, 2000),
    "nearest neighbour": Formula("nearest_neighbour", inputs.two_clouds, 10**5),
    "log density": Formula("log_density", inputs.two_clouds, 10**5),
    "Lennard-Jones": Formula("lennard_jones", inputs.liquid, 50_000, 1.25),
    "pair histogram": Formula("pair_histogram", inputs.gas, 30_000, 1.25),
    "structure factor": Formula("structure_factor", inputs.scatterers, 30_000, 1.25),
    "template match": Formula("template_match", inputs.image_and_template, 2048**2, 1.25),
}
