"""The examples in the docstrings and the documents give what they show."""

import doctest
from pathlib import Path

import pytest

import gpured as gr

ROOT = Path(__file__).parents[1]
WITH_EXAMPLES = [name for name in gr.__all__ if ">>>" in (getattr(gr, name).__doc__ or "")]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_docstring_examples(name):
    function = getattr(gr, name)
    (examples,) = doctest.DocTestFinder(recurse=False).find(function, globs={name: function})
    assert not doctest.DocTestRunner().run(examples).failed


def test_readme_examples():
    results = doctest.testfile(str(ROOT / "README.md"), module_relative=False)
    assert results.attempted
    assert not results.failed
