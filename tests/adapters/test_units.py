"""Quantities give quantities, or an error where a unit makes no sense."""

import astropy.units as u
import numpy as np
import pint
import pytest
import xarray as xr
from astropy.table import Column
from astropy.utils.masked import Masked

import gpured as gr

pytestmark = pytest.mark.usefixtures("on_the_cpu_and_quietly")

PINT = pint.UnitRegistry()
libraries = pytest.mark.parametrize(
    "quantity", [u.Quantity, PINT.Quantity], ids=["astropy", "pint"]
)
CELSIUS = [u.Quantity([10.0, 30.0], u.deg_C), PINT.Quantity([10.0, 30.0], "degC")]


@libraries
def test_initial_and_fill_value_are_converted(quantity):
    x = quantity(np.array([1.0, 2.0]), "km")
    assert gr.sum(x, initial=quantity(500, "m")) == quantity(3.5, "km")
    assert gr.max(x, where=np.array([True, False]), initial=-np.inf) == quantity(1, "km")
    assert gr.min(x, by=[0, 2], fill_value=quantity(9000, "m"))[1] == quantity(9, "km")
    for initial in 5, quantity(1, "s"):
        with pytest.raises((TypeError, u.UnitConversionError)):
            gr.sum(x, initial=initial)


@libraries
def test_weights_return_their_own_unit(quantity):
    x, t = quantity(np.array([1.0, 5.0]), "m"), quantity(np.array([3.0, 1.0]), "s")
    assert gr.average(x, weights=t, returned=True) == (quantity(2, "m"), quantity(4, "s"))
    assert gr.average(x, returned=True) == (quantity(3, "m"), 2)
    assert gr.dot([1, 1], t) == quantity(4, "s")
    assert (gr.var([1, 5], weights=t), gr.std([1, 5], weights=t)) == (3, np.sqrt(3))


@libraries
def test_expand_converts_its_fill_value(quantity):
    groups, x = gr.Groups([7, None]), quantity(np.array([2.0]), "m")
    assert all(groups.expand(x, fill_value=quantity(1, "km")) == quantity([2, 1000], "m"))
    for values, fill_value in (x, 3), ([2.0], quantity(1, "km")):
        with pytest.raises(TypeError, match="unit"):
            groups.expand(values, fill_value=fill_value)


@libraries
def test_a_ratio_of_units_is_scaled_before_it_is_exponentiated(quantity):
    assert gr.logsumexp(quantity(np.array([500.0]), "m/km")) == 0.5
    assert gr.logsumexp(quantity(np.float32([500]), "m/km")).dtype == np.float32


@pytest.mark.parametrize("x", [[1.0, 2.0] * u.mag(), PINT.Quantity([1.0, 2.0], "dB")])
@pytest.mark.parametrize("function", [gr.prod, gr.logsumexp])
def test_a_logarithmic_unit_is_not_a_factor(function, x):
    with pytest.raises(TypeError, match="pure numbers"):
        function(x)


def test_a_spread_of_levels_is_not_taken_for_a_ratio():
    assert gr.ptp([1.0, 4.0] * u.ABmag) == 3 * u.mag()
    pytest.importorskip("pint", minversion="0.25")  # Earlier ones make up a unit for it.
    for function in gr.ptp, gr.var:
        with pytest.raises(TypeError, match="difference of decibelmilliwatt"):
            function(PINT.Quantity([1.0, 4.0], "dBm"))


def test_a_registry_that_simplifies_units_loses_no_factor():
    quantity = pint.UnitRegistry(auto_reduce_dimensions=True).Quantity
    x = np.array([1.0, 2.0])
    assert gr.dot(quantity(x, "m"), quantity(x, "cm")).m_as("cm**2") == 500
    assert gr.dot(x, quantity(x, "m*cm")).m_as("cm**2") == 500


def test_the_libraries_do_not_mix():
    metres = [1.0] * u.m, PINT.Quantity([1.0], "m")
    for x, other in metres, metres[::-1]:
        with pytest.raises(TypeError, match="library"):
            gr.sum(x, initial=other[0])
        with pytest.raises(TypeError, match="library"):
            gr.dot(x, other)


@libraries
def test_whatever_has_no_place_for_a_unit_refuses_it(quantity):
    x = quantity(np.ones(2), "m")
    for attempt in (
        lambda: gr.sum(x, lazy=True),
        lambda: gr.cumsum(x, out=np.empty(2)),
        lambda: gr.Accumulator("sum").add(x),
        lambda: gr.sum([x, quantity(np.ones(2), "km")]),
        lambda: gr.cumsum(np.ones(2), out=np.ones(2) * u.m),
    ):
        with pytest.raises(TypeError, match="unit"):
            attempt()
    assert gr.sum([x, x]) == quantity(4, "m")
    assert gr.sum(gr.lazy(x / x)) == 2


@pytest.mark.parametrize("x", CELSIUS, ids=["astropy", "pint"])
def test_temperatures_have_a_mean_and_a_spread_but_no_sum(x):
    assert gr.mean(x) == np.mean(x)
    assert gr.std(x) == x[1] - np.mean(x)
    for attempt in gr.sum, gr.cumsum, gr.norm, gr.any, lambda x: gr.dot(x, [1, 1]):
        with pytest.raises(TypeError, match="arbitrary"):
            attempt(x)


def test_a_unit_survives_other_containers():
    assert gr.sum(xr.DataArray(PINT.Quantity([1.0, np.nan], "m"))) == PINT.Quantity(1, "m")
    assert gr.mean(Column([1.0, 3.0], unit="Jy")) == 2 * u.Jy
    assert gr.max(u.Quantity([2**53 + 1], "ct", dtype=int)).value == 2**53 + 1
    means = gr.mean(Masked([[1.0, 9.0]] * u.m, mask=[[False, True]]), axis=0)
    assert (means.unit, means.mask.tolist()) == (u.m, [False, True])
    assert gr.sum(Masked([1.0] * u.m, mask=True)).mask
