"""Where a search is aimed, which is what `scope.paths` judges."""

import pytest

from orstrum.hosts.common import tools

TOOLS = {"read": ("grep", "glob")}


def aims(tool, **given):
    return tools.build(TOOLS, "id", tool, given, "/project").paths


@pytest.mark.parametrize(
    ("given", "folders"),
    [
        ({}, ["."]),
        ({"glob": "src/**"}, ["./src"]),
        ({"glob": "src/**/*.{ts,tsx}"}, ["./src"]),
        ({"glob": "{src,lib/{a,b}}/**"}, ["./src", "./lib/a", "./lib/b"]),
        ({"glob": "src/**", "path": "."}, ["./src"]),
        ({"glob": "src/**", "path": "/project/"}, ["/project/src"]),
        ({"glob": "src/**", "path": "other"}, ["other"]),
        ({"glob": "*.{ts,tsx}"}, ["."]),
        ({"glob": "{src/a,key.txt}"}, ["./src/a", "."]),
        ({"glob": "src/**,other/**"}, ["."]),
        ({"glob": "src/*.{a,b} key.txt"}, ["."]),
    ],
)
def test_a_filter_narrows_a_search_only_if_all_of_it_is_anchored(given, folders):
    assert aims("grep", pattern="x", **given) == folders


@pytest.mark.parametrize(
    ("pattern", "folders"),
    [
        ("**/*.py", ["."]),
        ("{src,tests}/**/*.py", ["./src", "./tests"]),
        ("src/{a,../../secret}/*", ["./src/a", "./src/../../secret"]),
        ("src/" + "{a,b}" * 40, ["./src"]),
    ],
)
def test_a_glob_is_aimed_at_each_of_its_alternatives(pattern, folders):
    assert aims("glob", pattern=pattern) == folders
