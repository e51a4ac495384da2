"""A kernel is put together at run time from the sources that its call needs, in any combination."""

import collections
import re

from simulator import KERNELS

DEFINITIONS = [
    r"^GR_\w+ [^=(\n]*?\b(gr_\w+)[(\[]",  # a function or a table
    r"^(?:}|typedef [^;{]*?) (gr_\w+)(?:\[[^;]*)?;",
    r"^#define (GR_\w+)",
]
# A kernel has one .cu file, and a kernel of windows has one of these.
WINDOWS = {"window_extreme.cuh", "window_median.cuh", "window_totals.cuh"}


def names_defined(text):
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    names = {name for form in DEFINITIONS for name in re.findall(form, text, re.MULTILINE)}
    for members in re.findall(r"^(?:typedef )?enum {(.*?)}", text, re.MULTILINE | re.DOTALL):
        names.update(re.findall(r"(?:^|,)\s*(GR_\w+)", members))
    return names - set(re.findall(r"^#ifndef (\w+)", text, re.MULTILINE))


def test_no_two_sources_that_can_meet_define_one_name():
    places = collections.defaultdict(set)
    for path in KERNELS.rglob("*.*"):
        group = "main" if path.suffix == ".cu" else "window" if path.name in WINDOWS else path
        for name in names_defined(path.read_text()):
            places[name].add(group)
    assert {"gr_entry", "gr_horner", "GR_MOST_FACTORS", "GR_BELOW", "GR_INLINE"} <= set(places)
    assert {name: groups for name, groups in places.items() if len(groups) > 1} == {}
