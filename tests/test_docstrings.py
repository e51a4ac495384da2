"""The manual is true: its examples run, its reference matches the code, and its links arrive."""

import doctest
import functools
import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from lazy_checks import by_default

import gpured as gr
from gpured._runtime.types import NO_VALUE

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PAGES["tour.ipynb"] = ROOT / "examples" / "tour.ipynb"
REDUCTIONS = [name for name in gr.oracle.__all__ if name != "evaluate"]
MODULES = {"oracle", "testing"}
SPELLINGS = {NO_VALUE: "<no value>", np.float32: "np.float32", np.float64: "np.float64"}


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def named(path):
    return functools.reduce(getattr, path.split("."), gr)


def members(path):
    names = {*vars(named(path)), *inspect.get_annotations(named(path))}
    return [f"{path}.{name}" for name in sorted(names) if not name.startswith("_")]


WITH_EXAMPLES = [
    *(name for name in gr.__all__ if name not in ("__version__", "testing")),
    *members("Accumulator"),
    "Groups.expand",
    "oracle.evaluate",
    *(f"testing.{name}" for name in gr.testing.__all__),
]


def run_examples(text, title, **names):
    examples = doctest.DocTestParser().get_doctest(text, names, title, title, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples)
    assert attempted
    assert not failed


@by_default
@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_docstring_examples(device, name):
    run_examples(named(name).__doc__, name, gr=gr, np=np)


@pytest.mark.parametrize(
    "name", [name for name in WITH_EXAMPLES if inspect.isfunction(named(name))]
)
def test_help_gives_every_argument(name):
    prose = named(name).__doc__.partition(">>>")[0]
    code = " ".join(re.findall(r"`(.*?)`", prose, re.DOTALL))
    described = re.findall(r"^ +(\w+)  +\S", prose, re.MULTILINE) + re.findall(r"\w+", code)
    assert set(inspect.signature(named(name)).parameters) - {"self"} <= set(described)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_help_says_what_is_exact(name):
    summary = named(name).__doc__.partition("Arguments:")[0]
    is_approximate = name in ("logsumexp", "softmax", "log_softmax")
    assert re.search(r"within \d ulp" if is_approximate else "[Ee]xact", summary)


def test_the_packages_example():
    run_examples(gr.__doc__, "gpured")


@pytest.mark.parametrize("name", REDUCTIONS)
def test_the_oracle_gives_the_same_examples(name):
    run_examples(named(name).__doc__, name, gr=gr.oracle, np=np)


@pytest.mark.parametrize("device", ["cpu", "cuda", "sim-auto", "auto"], indirect=True)
@pytest.mark.parametrize("page", [page for page in PAGES if ">>>" in text_of(page)])
def test_page_examples(device, page):
    for module in re.findall(r">>> import (dask|xarray)", text_of(page)):
        pytest.importorskip(module)
    if page == "accessors.md":
        pytest.importorskip("pandas", minversion="3")
    run_examples(text_of(page), page)


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_links_arrive(page):
    prose = re.sub(r"```.*?```|`.*?`", "", text_of(page), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\(([^):#]*)#?([\w-]*)\)", prose):
        target = PAGES[page].parent / (file or page)
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def reference_rows(first, stop):
    """The code in the first cell of each row, from one heading of api.md up to another."""
    part = text_of("api.md").split(f"# {first}\n")[1].split(f"# {stop}\n")[0]
    cells = re.findall(r"^\| (`.*?) \|", part, re.MULTILINE)
    return [re.findall(r"`(.*?)`", cell) for cell in cells]


def parameters_of(path):
    """As the reference spells them, "*" and "/" included."""
    signature = inspect.signature(named(path))
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    text = str(inspect.Signature([p for p in bare if p.name != "self"]))
    for value, spelling in SPELLINGS.items():
        text = text.replace(repr(value), spelling)
    return text[1:-1].split(", ")


def test_the_reference_has_every_public_name_once():
    rows = reference_rows("Reductions", "Shared keywords")
    rows += reference_rows("Windows, bins and pairs", "pytest plugin")
    public = {*gr.__all__, *WITH_EXAMPLES, *members("DeviceArray"), *members("testing.Report")}
    public |= {*members("Groups")}
    listed = [entry.partition("(")[0] for row in rows for entry in row]
    assert sorted(listed) == sorted(public - MODULES)


def test_the_reference_has_the_reductions_signatures():
    shared = [
        entry for row in reference_rows("Shared keywords", "Devices and formulas") for entry in row
    ]
    shared = [entry for entry in shared if re.fullmatch(r"\w+=\w+", entry)]
    for first, *others in reference_rows("Reductions", "Shared keywords"):
        name, _, written = first.removesuffix(", …)").partition("(")
        own = written.split(", ")
        own += ["*"] * ("*" not in own)
        lacking = ["out=None"] * (name == "top_k")
        for each in name, *others:
            actual = parameters_of(each)
            assert [p for p in actual if p in own] == own
            assert set(actual) == {*own, *shared} - {*lacking}
            assert set(actual[: actual.index("*")]) <= set(own)


def test_the_reference_has_the_other_signatures():
    for first, *_ in reference_rows("Windows, bins and pairs", "pytest plugin"):
        name = first.partition("(")[0]
        if "(" in first or inspect.isfunction(getattr(gr, name, None)):
            assert first == f"{name}({', '.join(parameters_of(name))})"


@pytest.mark.parametrize("name", REDUCTIONS)
def test_the_oracle_has_the_same_signatures(name):
    ours = [p for p in parameters_of(name) if p not in ("device=None", "lazy=False")]
    assert parameters_of(f"oracle.{name}") == ours


def test_the_reference_has_every_environment_variable():
    sources = [*ROOT.glob("gpured/**/*.py"), *ROOT.glob("csrc/**/*.[ch]")]
    code = "".join(path.read_text(encoding="utf-8") for path in sources)
    listed = [name for (name,) in reference_rows("Environment variables", "")]
    assert set(listed) == set(re.findall(r'"(GPURED_[A-Z_]+)"', code))


def test_the_reference_has_the_plugins_names():
    code = (ROOT / "pytest_gpured.py").read_text(encoding="utf-8")
    markers = [f"@pytest.mark.{name}" for name in re.findall(r'"markers", "(\w+)', code)]
    fixtures = re.findall(r"@pytest.fixture.*\ndef (\w+)", code)
    options = re.findall(r'"(--[\w-]+)"', code)
    listed = [name for (name,) in reference_rows("pytest plugin", "Environment variables")]
    assert listed == [*markers, *fixtures, *options, "-p no:gpured"]


def test_every_generated_table_is_on_one_page():
    code = (ROOT / "benchmarks" / "page.py").read_text(encoding="utf-8")
    marked = re.findall(r"<!-- (\w+) -->", text_of("README.md") + text_of("performance.md"))
    assert sorted(marked) == sorted(re.findall(r'^    "(\w+)": \(_', code, re.MULTILINE))
