"""The words by which the loop rules read output, grouped by the tool that prints them.

A word stands under one tool that prints it, and counts in the output of any. Each group has a
sample in tests/core/loop_samples.txt, and a test finds every word of the group in it.
"""

from collections.abc import Callable

from msgspec import Struct

Words = tuple[str, ...]


class Tool(Struct, frozen=True):
    """Openings start a line and match case. All other words are in lower case, and match any."""

    error_openings: Words = ()
    error_phrases: Words = ()
    obstacles: Words = ()  # errors of the system, which any program can run into
    footer_openings: Words = ()  # what a runner says of any failure in the program that it ran
    detail_openings: Words = ()  # details tell one failure from another: a value, or a place
    detail_phrases: Words = ()
    pass_openings: Words = ()  # a verdict, in the last two lines
    pass_phrases: Words = ()
    passed_nouns: Words = ()  # in a tally, such as "3 passed"
    failed_nouns: Words = ()
    no_answer: Words = ()  # a server is not up yet
    not_done: Words = ()  # the state of a job that has not finished
    out_of_time: Words = ()  # a host has ended a command at its time limit
    success_stems: Words = ()  # how the words begin by which a script says that all went well


TOOLS = {
    "sh": Tool(
        obstacles=(
            "command not found",
            ": not found",
            "no such file or directory",
            "permission denied",
        ),
        error_phrases=("segmentation fault", "core dumped"),
    ),
    "diff": Tool(detail_openings=("- ", "+ ", "< ")),
    "git": Tool(error_phrases=("fatal:",)),
    "apt": Tool(error_openings=("E: ",)),
    "make": Tool(footer_openings=("make: ***",)),
    "gcc": Tool(error_phrases=("error:", "undefined reference")),
    "pytest": Tool(
        error_openings=("FAIL", "ERROR"),
        detail_openings=("E  ",),
        detail_phrases=("assert", "fail", "error"),
        passed_nouns=("passed",),
        failed_nouns=("failed", "error", "errors"),
    ),
    "unittest": Tool(pass_openings=("OK",)),
    "go": Tool(
        error_openings=("--- FAIL", "panic:"),
        error_phrases=(": undefined: ",),
        detail_phrases=("got", "want"),
        pass_openings=("PASS", "ok ", "ok\t", "?   \t"),  # the last is a package without tests
    ),
    "cargo": Tool(
        error_phrases=("error[", "panicked at"),
        detail_phrases=("left:", "right:"),
        pass_openings=("Finished `",),
    ),
    "npm": Tool(footer_openings=("npm ERR!", "npm error ")),
    "node --test": Tool(
        error_openings=("not ok ",),
        detail_phrases=("actual",),
        pass_phrases=(" fail 0",),
    ),
    "jest": Tool(
        error_openings=("✕ ",), detail_openings=("● ",), detail_phrases=("expect", "received")
    ),
    "mocha": Tool(passed_nouns=("passing",), failed_nouns=("failing",)),
    "bun": Tool(error_openings=("✗ ",), passed_nouns=("pass",), failed_nouns=("fail",)),
    "tsc": Tool(error_phrases=("error ts",)),
    "eslint": Tool(
        error_openings=("✖ ",), error_phrases=(" error  ",), pass_phrases=("(0 errors",)
    ),
    "prettier": Tool(detail_phrases=("[warn]",)),
    "java": Tool(
        error_openings=("Exception in ",),
        error_phrases=("exception:",),
        detail_phrases=("symbol:",),
    ),
    "maven": Tool(
        error_openings=("[ERROR]",), error_phrases=("failure:",), pass_phrases=("build success",)
    ),
    "gradle": Tool(
        error_openings=("e: file:",), footer_openings=("BUILD FAILED", "FAILURE: Build")
    ),
    "dotnet": Tool(error_phrases=("error cs",), footer_openings=("Failed!",)),
    "ruby": Tool(error_phrases=("error)",)),
    "rspec": Tool(failed_nouns=("failure", "failures"), pass_phrases=(" 0 failures",)),
    "php -l": Tool(success_stems=("no syntax error",)),
    "docker": Tool(error_openings=("Error ",), footer_openings=("ERROR: failed to solve",)),
    "curl": Tool(
        obstacles=("connection refused",),
        no_answer=(
            "connect to",
            "connection refused",
            "connection reset",
            "empty reply",
            "error: 502",
            "error: 503",
            "error: 504",
            "timed out",
        ),
    ),
    "psql": Tool(error_openings=("FATAL",), no_answer=("starting up",)),
    "mongosh": Tool(no_answer=("econnrefused",)),
    "a health check": Tool(no_answer=("not ready",), not_done=("starting", "initializing")),
    "gh": Tool(not_done=("pending", "queued", "waiting", "in_progress", "in progress")),
    "aws": Tool(not_done=("creating", "provisioning", "running", "processing")),
    "a deployment service": Tool(not_done=("building", "deploying")),
    "Claude Code and Codex": Tool(out_of_time=("command timed out",)),
    "Gemini CLI": Tool(out_of_time=("exceeded the timeout",)),
    "a script that checks": Tool(
        success_stems=(
            *("ok", "pass", "succe", "valid", "clean", "✓", "✔", "✅"),
            *("no issue", "no error", "no problem", "0 error", "errors: 0", "failed: 0"),
        )
    ),
    "a script that does a job": Tool(
        success_stems=(
            *("done", "complete", "finish", "built", "compiled", "created", "deployed"),
            *("generated", "saved", "updated", "written", "wrote"),
        )
    ),
}

# How source code writes debug output, in lower case. Each counts at the start of a word.
PRINT_STATEMENTS = {
    "Python": ("print(", "pprint(", "logging.", "logger.", "debug"),
    "JavaScript": ("console.", "log("),
    "Go": ("printf(", "println", "log.", "logf("),
    "Rust": ("print!", "eprint", "dbg!"),
    "C and C++": ("fprintf(", "cout", "cerr"),
    "C#": ("writeline(",),
    "Objective-C": ("nslog(",),
    "Ruby": ("puts ",),
    "PHP": ("var_dump", "print_"),
    "shell": ("echo ", "set -x"),
}


def _of_all_tools(words: Callable[[Tool], Words]) -> Words:
    return tuple(word for tool in TOOLS.values() for word in words(tool))


FOOTER_OPENINGS = _of_all_tools(lambda tool: tool.footer_openings)
ERROR_OPENINGS = _of_all_tools(lambda tool: tool.error_openings) + FOOTER_OPENINGS
OBSTACLES = _of_all_tools(lambda tool: tool.obstacles)
ERROR_PHRASES = _of_all_tools(lambda tool: tool.error_phrases) + OBSTACLES
DETAIL_OPENINGS = _of_all_tools(lambda tool: tool.detail_openings)
DETAIL_PHRASES = _of_all_tools(lambda tool: tool.detail_phrases)
PASS_OPENINGS = _of_all_tools(lambda tool: tool.pass_openings)
PASS_PHRASES = _of_all_tools(lambda tool: tool.pass_phrases)
PASSED_NOUNS = _of_all_tools(lambda tool: tool.passed_nouns)
FAILED_NOUNS = _of_all_tools(lambda tool: tool.failed_nouns)
NO_ANSWER = _of_all_tools(lambda tool: tool.no_answer)
NOT_DONE = _of_all_tools(lambda tool: tool.not_done)
OUT_OF_TIME = _of_all_tools(lambda tool: tool.out_of_time)
SUCCESS_STEMS = _of_all_tools(lambda tool: tool.success_stems)


def holds(text: str, phrases: Words) -> bool:
    return any(map(text.__contains__, phrases))
