"""Every word that the loop rules know is one that a sample shows a tool printing."""

from pathlib import Path

import pytest
from msgspec import to_builtins

from orstrum.core.detectors.loops import vocabulary
from orstrum.core.detectors.loops.edits import Purpose, describe
from orstrum.core.detectors.loops.failures import find_failure

SECTIONS = Path(__file__).with_name("loop_samples.txt").read_text("utf-8").split("\n=== ")
SAMPLES = dict(section.removeprefix("=== ").split("\n", 1) for section in SECTIONS)
PRINTS = {
    "Python": ["print(x)", "pprint(x)", "logging.info(x)", "logger.info(x)", "log.debug(x)"],
    "JavaScript": ["console.log(x)"],
    "Go": ['fmt.Printf("%v", x)', "fmt.Println(x)", "log.Print(x)", 't.Logf("%v", x)'],
    "Rust": ['print!("{x}");', 'eprintln!("{x}");', "dbg!(x);"],
    "C and C++": ['fprintf(stderr, "%d", x);', "std::cout << x;", "std::cerr << x;"],
    "C#": ["Console.WriteLine(x);"],
    "Objective-C": ['NSLog(@"%@", x);'],
    "Ruby": ["puts x"],
    "PHP": ["var_dump($x);", "print_r($x);"],
    "shell": ['echo "$x"', "set -x"],
}


def test_every_tool_and_language_has_a_sample():
    assert SAMPLES.keys() == vocabulary.TOOLS.keys()
    assert PRINTS.keys() == vocabulary.PRINT_STATEMENTS.keys()


@pytest.mark.parametrize("name", vocabulary.TOOLS)
def test_a_tools_sample_holds_each_of_its_words(name):
    lines = [line.strip() for line in SAMPLES[name].splitlines()]
    for group, words in to_builtins(vocabulary.TOOLS[name]).items():
        for word in words:
            if group.endswith("openings"):
                assert any(line.startswith(word) for line in lines), word
            else:
                assert any(word in line.lower() for line in lines), word


@pytest.mark.parametrize("name", vocabulary.TOOLS)
def test_a_sample_has_an_error_line_exactly_where_its_tool_has_words_for_one(name):
    tool = vocabulary.TOOLS[name]
    words = tool.error_openings + tool.error_phrases + tool.obstacles + tool.footer_openings
    expected = bool(words + tool.failed_nouns) or name == "mongosh"  # which names an exception
    assert find_failure(SAMPLES[name], failed=True).has_error_line == expected


@pytest.mark.parametrize("language", PRINTS)
def test_a_languages_print_statements_are_debug_output(language):
    for word in vocabulary.PRINT_STATEMENTS[language]:
        assert any(word in statement.lower() for statement in PRINTS[language]), word
    for statement in PRINTS[language]:
        assert describe("a", "x", f"{statement}\nx").purpose is Purpose.DEBUG_OUTPUT
