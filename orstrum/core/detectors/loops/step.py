"""A call as the loop rules see it: what it is for, and how it came out."""

from __future__ import annotations

from orstrum.core.detectors.fingerprints import call_mark, ends, mark, result_mark

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.calls import Call
    from orstrum.core.detectors.fingerprints import Memory

LOGS = (".log", ".out", ".output")
BRIEF_CHARACTERS = 500
_COMMAND_END_CHARACTERS = 8_000
_NO_ANSWER = (
    *("connect to", "connection refused", "connection reset", "econnrefused", "empty reply"),
    *("error: 502", "error: 503", "not ready", "starting up", "timed out"),
)
_UNAVAILABLE = ("000", "502", "503", "504")  # as `curl -w` prints a status
_NOT_YET = (
    *("pending", "queued", "waiting", "starting", "running", "building", "deploying"),
    *("in_progress", "in progress", "creating", "initializing", "processing", "provisioning"),
)
_LOOKING_VERBS = ("get", "list", "read", "search", "query", "find", "fetch")
_PROSE = (".md", ".rst", ".adoc")
_PRINTS = (
    *("print(", "printf(", "println", "print!", "print_", "eprint", "fprintf(", "pprint("),
    *("puts ", "console.", "dbg!", "debug", "log.", "logger.", "logging.", "log(", "logf("),
    *("nslog(", "var_dump", "writeline(", "cout", "cerr", "echo ", "set -x"),
)


class Step:
    """`read_outcome` sets the fields from `result` on, once the call has run."""

    reads = False  # it only looks
    knocks = False  # it only looks, or asks a server
    sleeps = False  # it lets time pass
    polls = False  # it sleeps, or asks after something that runs elsewhere
    detaches = False  # it leaves a job running
    commits = False
    edits = False
    probes = False  # its edit adds, alters or removes debug output
    prints = False  # it writes text with print statements, which may have been there before
    reverts = False  # it has git throw changes away, or put other versions in their place
    check_line = ""  # the last real program that it runs, with the arguments
    check = ""  # a mark of that program and its input
    script = False  # that program is a file run for what it prints
    piped = False  # a pipe hides that program's exit status
    followed = False  # a pipe or a later command hides it
    filtered = False  # a search of that program's output comes last
    target = ""  # what a command that only looks is aimed at, or the folder that another enters

    result = ""  # a mark of the output
    error = ""  # a mark of the way in which it failed
    cause = ""  # a mark of the obstacle, which other calls may hit too
    error_line = ""  # empty for a failure without a message
    legible = False  # its output holds a line that reads as an error

    def __init__(self, call: Call, memory: Memory) -> None:
        self.call = call
        self.mark = call_mark(call)
        # What like calls share: those of one tool for looking up, or of a subcommand (`go test`).
        self.family = mark(call.tool) if _looks_up(call) else ""
        self.paths: list[str] = []  # the files that it edits, as far as it names them
        self.changes: dict[str, str] = {}  # by the mark of each of these, a mark of the edit
        if call.kind == "shell":
            from orstrum.core.detectors.loops.commands import read_command

            read_command(self, ends(call.command, _COMMAND_END_CHARACTERS))
        elif call.kind == "edit":
            self.edit([] if call.changes else list(call.paths), "")
            for change in call.changes:
                self.edit([change.path], change.new or "", change.old)
        else:
            self.reads = self.knocks = call.kind in ("read", "wait")
            self.sleeps = call.kind == "wait" or (call.kind == "other" and "wait" in call.tool)
            self.polls = self.sleeps or any(path.endswith(LOGS) for path in call.paths)
        # With a job of the agent's running, any look may be a look at how that job is doing.
        self.polls |= self.knocks and "job" in memory

    @property
    def edited(self) -> bool:
        """A failed edit changed nothing, but a command can edit first and fail in its check."""
        return self.edits and not (self.call.failed and not self.check)

    @property
    def fixes(self) -> bool:
        prose = self.paths and all(path.endswith(_PROSE) for path in self.paths)
        return self.edited and not (self.probes or self.reverts or prose)

    @property
    def changed(self) -> bool:
        """Whether another call might come out differently after this one."""
        return self.edited or not (self.reads or self.error)

    @property
    def deniable(self) -> bool:
        return not (self.reads or self.polls or self.commits)

    @property
    def acknowledged(self) -> bool:
        """A tool acted, as a click does, and its brief answer does not show what came of that."""
        call = self.call
        brief = call.kind == "other" and not call.failed and len(call.output) <= BRIEF_CHARACTERS
        return brief and not _looks_up(call)

    def edit(self, paths: list[str], new: str, old: str | None = None) -> None:
        """Note an edit. Without the text that it replaces, new prints are told by their label."""
        new, before = ends(new), ends(old or "")
        prints = _print_lines(new)
        self.edits = True
        self.paths += paths
        self.changes.update(dict.fromkeys(map(_file_mark, paths), mark(new, before)))
        self.prints |= bool(prints)
        if old is None:
            self.probes |= any("debug" in line for line in prints) and "DEBUG" in new
        else:
            self.probes |= prints != _print_lines(before)

    def read_outcome(self) -> None:
        call = self.call
        self.result = mark(ends(call.output)) if call.kind == "read" else result_mark(call.output)
        if call.kind in ("shell", "agent") and not self.reads:
            self.detaches |= "background" in call.output[:200]  # as hosts announce it
        if call.failed and call.kind != "shell":
            self.error = self.cause = mark(self.result, *map(ends, call.paths), *self.changes)
            self.error_line, self.legible = call.output[:200], True
        elif call.failed or (self.followed and call.output):
            self._read_error()
        self.polls |= self._is_too_early()

    def _is_too_early(self) -> bool:
        """Whether the answer is that a server is not up yet, or that a job is not done yet."""
        output = self.call.output
        if self.edits or (self.reads and len(output) > BRIEF_CHARACTERS):
            return False
        text = ends(output, BRIEF_CHARACTERS).lower()
        asks_server = self.knocks and not self.reads
        if asks_server and text.strip() in _UNAVAILABLE:
            return True
        if not self.error:
            return any(word in text for word in _NOT_YET)
        return asks_server and (not text or any(words in text for words in _NO_ANSWER))

    def _read_error(self) -> None:
        from orstrum.core.detectors.loops.errors import find_error

        failed = self.call.failed and not self.filtered  # `make | grep error` fails on good news
        if error := find_error(self.call.output, failed):
            self.error = error.mark or mark(self.result, self.check or self.mark)
            self.error_line, self.legible = error.line, bool(error.mark)
            # `program; echo $?` expects its error, and reading file after file retries nothing.
            if error.cause and (failed or self.piped):
                self.cause = mark(error.cause, self.target)


def _looks_up(call: Call) -> bool:
    return call.kind == "read" or any(verb in call.tool.lower() for verb in _LOOKING_VERBS)


def _file_mark(path: str) -> str:
    """A file goes by its folder and name, since a shell and an edit tool root it differently."""
    return mark(*path[-500:].removeprefix("./").split("/")[-2:])


def _print_lines(text: str) -> set[str]:
    """A sign counts where a word starts, so `catalog.get` and `fingerprint(` are no prints."""
    lower = text.lower()
    return {
        line.strip()
        for sign in _PRINTS
        if sign in lower
        for line in lower.splitlines()
        if sign in line and not line.partition(sign)[0][-1:].isalpha()
    }
