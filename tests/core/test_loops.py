"""Each loop is warned of once, at its threshold, and its healthy look-alike never."""

import json

import pytest
from msgspec.structs import replace

from orstrum.core.detectors import loops
from tests.support.calls import Agent, edit, fail, fix, forbidden, other, read, rounds, run

ERROR = "Traceback (most recent call last):\n    total(cart)\nKeyError: 'rate'"
MISSING = "ModuleNotFoundError: No module named 'yaml'"
REFUSED = "curl: (7) Failed to connect to localhost port 3000: Connection refused"
PAGE = "def total(cart): ...\n" * 40
PYTEST = fail("pytest", ERROR)
CLICK = other("mcp__browser__click", "other", "ok")


def after_fixes(check, make=fix, count=3):
    return [check, *rounds(count, lambda n: [make(n), check])]


def lookup(key, output, failed=False):
    call = other("mcp__wiki__get_page", "other", output, failed)
    call.arguments = key
    return call


def view(first, count, path="a.py", shift=0):
    """A numbered view of some lines of a file, whose numbers an edit above may have shifted."""
    lines = [f"{n + shift}\t{path} holds line {n}" for n in range(first, first + count)]
    call = read(path, "\n".join(lines))
    call.arguments += f"{first} {count} {shift}"
    return call


def logged_fix(number):
    return edit(
        "a.py", f"log({number})\nrate = {number}", f"log({number + 1})\nrate = {number + 1}"
    )


def java_trace(name):
    return (
        'Exception in thread "main" java.lang.IllegalStateException: no mapper\n'
        f"\tat shop.Cart.total(Cart.java:9)\n\tat {name}.main({name}.java:3)\n\t... 2 more"
    )


def stray_braces(count):
    error = "Cart.java:{}: error: class, interface, or enum expected\n  }}\n  ^\n"
    return fail("javac Cart.java", "".join(map(error.format, range(count))) + f"{count} errors")


def flip(path="a.py"):
    return [edit(path, "left", "right"), edit(path, "right", "left")]


LOOPS = {
    "one failing command": ([PYTEST] * 3, "repeated_errors"),
    "with looks in between": (rounds(3, lambda n: [read(f"{n}.py"), PYTEST]), "repeated_errors"),
    "among 49 parallel reads": (
        rounds(3, lambda n: [*(read(f"{n}/{m}") for m in range(49)), PYTEST]),
        "repeated_errors",
    ),
    "behind a pipe": ([run("pytest 2>&1 | tail", ERROR)] * 3, "repeated_errors"),
    "behind a log file": (
        [run("make > out 2>&1; tail out", "a.c:1: error: x")] * 3,
        "repeated_errors",
    ),
    "a failing tool": ([other("mcp__db__query", "other", "no table", True)] * 3, "repeated_errors"),
    "an unreadable failure that varies": (
        [fail("./deploy", f"request r{n} rejected") for n in range(6)],
        "repeated_errors",
    ),
    "varied commands": (
        [fail(f"python {n}.py", f"{n}\n{MISSING}") for n in range(4)],
        "repeated_errors",
    ),
    "varied commands with an unknown error": (
        [fail(f"./deploy --try {n}", "the vault is sealed") for n in range(4)],
        "repeated_errors",
    ),
    "installing does not help": (
        rounds(4, lambda n: [run(f"pip install yaml{n}"), fail("python a.py", MISSING)]),
        "repeated_errors",
    ),
    "edits that miss": (
        [edit("a.py", f"old {n}", "new", error=f"Not found: old {n}") for n in range(3)],
        "failing_edits",
    ),
    "one edit that misses": ([edit("a.py", "old", "new", error="Not found")] * 3, "failing_edits"),
    "fixes by the edit tool": (after_fixes(PYTEST), "failing_edits"),
    "fixes by sed": (after_fixes(PYTEST, lambda n: run(f"sed -i s/a/b{n}/ a.py")), "failing_edits"),
    "fixes by heredoc": (
        after_fixes(PYTEST, lambda n: run(f"cat > a.py <<EOF\nx = {n}\nprint(x)\nEOF")),
        "failing_edits",
    ),
    "fixes by inline script": (
        after_fixes(PYTEST, lambda n: run(f"python - <<EOF\nopen('a', 'w').write('{n}')\nEOF")),
        "failing_edits",
    ),
    "fix and check in one command": (
        [fail(f"sed -i s/a/b{n}/ a.py && pytest | tail -{n + 5}", ERROR) for n in range(4)],
        "failing_edits",
    ),
    "fixes to lines that only look like prints": (
        after_fixes(PYTEST, lambda n: edit("a.py", f"inputs = {n}", f"catalog.fingerprint({n})")),
        "failing_edits",
    ),
    "a compiler behind a pipe": (
        after_fixes(run("go build 2>&1 | tail", "./a.go:3:2: undefined: x")),
        "failing_edits",
    ),
    "a runner's last line": (
        after_fixes(run("make 2>&1 | tail -1", "make: *** [all] Error 2")),
        "failing_edits",
    ),
    "one call": ([run("ls", "a.py")] * 3, "no_progress"),
    "one read": ([read("a.py")] * 3, "no_progress"),
    "a cycle": ([run("make", "ok"), run("ls", "a"), read("a")] * 3, "no_progress"),
    "a cycle of 50": ([read(f"{n % 50}.py") for n in range(50 + 10)], "no_progress"),
    "views by a program that the rules do not know": (
        [run(f"show {n}", f"({n} lines above)\n{view(n, 40).output}") for n in range(11)],
        "no_progress",
    ),
    "a Java program that never changes": (
        after_fixes(run("javac Repro.java && java -cp out Repro", "total: 41")),
        "no_progress",
    ),
    "one search by a tool": ([other("mcp__docs__search", "other", "None")] * 3, "no_progress"),
    "a click that never ends": ([CLICK] * 30, "no_progress"),
    "a key press that never ends": ([run("xdotool key Down", "")] * 30, "no_progress"),
    "passing tests again and again": (
        [run("pytest", f"9 passed in 0.{n}s") for n in range(6)],
        "no_progress",
    ),
    "a server that answers with an error": (
        [fail("curl -f localhost/a", "curl: (22) The requested URL returned error: 404")] * 3,
        "repeated_errors",
    ),
    "tests that find no database": (
        [fail("pytest", "ConnectionRefusedError: [Errno 111] Connection refused")] * 3,
        "repeated_errors",
    ),
    "change and revert": ((flip() * 3)[:5], "no_progress"),
    "change and git checkout": (
        ([edit("/app/src/a.py", "x", "y"), run("git checkout -- src/a.py")] * 3)[:5],
        "no_progress",
    ),
    "one edit that keeps succeeding": (
        [replace(fix(0), output=f"The file has {n} lines") for n in range(3)],
        "no_progress",
    ),
    "one edit with a build and a run after it, once these are no longer new": (
        rounds(4, lambda n: [fix(0), run("make", f"{n}"), run("make run", f"{n}")])[:-2],
        "no_progress",
    ),
    "one text written to a file again and again": (
        [edit("a.py", f"old {n}", "import os") for n in range(11)],
        "no_progress",
    ),
    "shifted views of lines already read": (
        [view(0, 200), *(view(7 * n, 30, shift=n) for n in range(10))],
        "no_progress",
    ),
    "an uneven cycle with a new search now and then": (
        rounds(
            3,
            lambda n: [
                run(f"grep -r name{n} .", f"a.py: name{n}"),
                *(view(0, 40, f"{(m + n) % 6}.py") for m in range(6)),
            ],
        )[:17],
        "no_progress",
    ),
    "different commands that all print one help text": (
        [run(f"./tool --way {n}", f"usage: tool FILE\n{PAGE}") for n in range(11)],
        "no_progress",
    ),
    "different spellings that are all refused": (
        [forbidden(run(f"{way} tsc")) for way in ("a", "b", "c", "d")],
        "repeated_errors",
    ),
    "fixes that also touch a print": (after_fixes(PYTEST, logged_fix), "failing_edits"),
    "a script that is rewritten with its prints": (
        rounds(
            4,
            lambda n: [
                edit("a.py", None, f"print({n})\nsetup({n})"),
                fail("python a.py", f"{n}\n{ERROR}"),
            ],
        ),
        "failing_edits",
    ),
    "one mistake that is made, worked round and made again": (
        rounds(4, lambda n: [edit("a", None, f"{n}", "It exists"), edit("a", None, f"{n}")])[:-1],
        "repeated_errors",
    ),
    "two errors in turn": (
        rounds(7, lambda n: [fix(n), fail("python a.py", [MISSING, ERROR][n % 2])]),
        "repeated_errors",
    ),
    "a script that is renamed, among many reads": (
        rounds(
            4,
            lambda n: [
                *(view(40 * n, 40, f"{m}.py") for m in range(6)),
                edit(f"try{n}.py", None, f"print({n})\nsetup({n})"),
                fail(f"python try{n}.py", f'{n}\n  File "error{n}.py", line 2\n{ERROR}'),
            ],
        ),
        "repeated_errors",
    ),
    "a Java program that is renamed": (
        rounds(4, lambda n: [fix(n), fail(f"java Error{n}.java", java_trace(f"Error{n}"))]),
        "repeated_errors",
    ),
    "a Ruby script that is renamed": (
        rounds(
            4,
            lambda n: [
                fix(n),
                fail(
                    f"ruby t{n}.rb", f"a.rb:3: no 'rate' (NoMethodError)\n\tfrom t{n}.rb:4:in 'm'"
                ),
            ],
        ),
        "repeated_errors",
    ),
    "one compiler message for ever more lines": (
        rounds(4, lambda n: [fix(n), stray_braces(n + 1)]),
        "repeated_errors",
    ),
    "three errors in turn": (
        rounds(10, lambda n: [fix(n), fail("cargo build", f"error[E0{n % 3}]: no")]),
        "repeated_errors",
    ),
    "one print that is added again and again": (
        [replace(edit("A.java", "", "System.out.println(a);"), output=f"{n}") for n in range(3)],
        "no_progress",
    ),
    "a file that is written again with hardly a change": (
        [edit("a.go", None, f"{view(0, 20).output}\n// take {n}") for n in range(11)],
        "no_progress",
    ),
    "searches that only say back what they were asked": (
        [run(f"grep name{n} || echo no name{n}", f"no name{n}, sorry") for n in range(11)],
        "no_progress",
    ),
    "guesses that are all turned down in the same words": (
        [fail(f"pip install a=={n}", f"ERROR: No distribution for a=={n}") for n in range(11)],
        "no_progress",
    ),
    "guesses at a file's name": (
        [read(f"{n}.py", "File does not exist.", failed=True) for n in range(11)],
        "no_progress",
    ),
    "different commands that all print one short line": (
        [run(f"java -cp lib{n} Shop", "Usage: shop FILE") for n in range(11)],
        "no_progress",
    ),
    "views of lines already read while a server runs": (
        [run("npm start &"), view(0, 200), *(view(7 * n, 40) for n in range(10))],
        "no_progress",
    ),
    "tests that say that they are running": (
        [run("cargo test", "running 3 tests\ntest result: ok")] * 3,
        "no_progress",
    ),
    "an error that each fix only pushes down the file": (
        rounds(
            4,
            lambda n: [
                edit("a.go", f"x{n}", f"x{n + 1}" + "\ny" * 9),
                fail("go vet", f"vet: a.go:{50 + 9 * n}:2: undefined: old"),
            ],
        ),
        "failing_edits",
    ),
    "an error that moves with edits of unknown length": (
        rounds(
            4, lambda n: [run(f"cp {n}.go a.go"), fail("go vet", f"a.go:{9 + 40 * n}:2: no value")]
        ),
        "failing_edits",
    ),
    "a server that keeps refusing one request": (
        [fail("gh api repos/a/b", "gh: Not Found (HTTP 404)")] * 3,
        "repeated_errors",
    ),
    "one page fetched again and again": ([run("curl example.com", PAGE)] * 3, "no_progress"),
    "a script that never changes": (
        after_fixes(run("python repro.py", "total: 41")),
        "no_progress",
    ),
}


@pytest.mark.parametrize(("calls", "kind"), LOOPS.values(), ids=LOOPS)
def test_a_loop_is_warned_of_at_its_threshold_and_no_sooner(calls, kind):
    ((number, finding),) = Agent().findings(calls).items()
    assert (number, finding.kind, finding.action) == (len(calls), kind, "warn")
    assert finding.text.count(". ") == 1


@pytest.mark.parametrize(("calls", "kind"), LOOPS.values(), ids=LOOPS)
def test_a_loop_that_goes_on_is_warned_of_once(calls, kind):
    assert len(Agent(block_ignored=False).findings(calls + calls[-2:] * 10)) == 1


HEALTHY = {
    "polling with sleep": [run("sleep 5; cat status", "running")] * 20,
    "polling what is not up yet": [fail("sleep 2 && curl localhost:3000", REFUSED)] * 20,
    "sleeping in a call of its own": [run("sleep 2"), fail("curl localhost:3000", REFUSED)] * 20,
    "sleeping in another shell": [fail("ssh box 'sleep 9; test -f done'")] * 20,
    "asking after a server just started": [run("npm start &"), *[fail("curl :3000", REFUSED)] * 9],
    "reading a background job's output": [
        run("make", "Command running in background with ID: b1"),
        *[read("/tmp/b1.output")] * 9,
    ],
    "asking after a server that the user starts": [fail("curl localhost:3000", REFUSED)] * 9,
    "asking quietly after a server": [fail("curl -sf localhost:3000/health")] * 9,
    "asking after a database": [fail("redis-cli ping", "Could not connect to Redis")] * 9,
    "asking for a status code": [fail("curl -sw %{http_code} :3000", "000")] * 9,
    "asking a proxy for a status code": [run("curl -sw %{http_code} :80", "503")] * 9,
    "asking with a time limit": [fail("curl -m 2 :80", "curl: (28) Operation timed out")] * 9,
    "asking through a formatter": [fail("curl :3000 | python -m json.tool", REFUSED)] * 9,
    "a database that is starting": [fail("psql", "FATAL: the database system is starting up")] * 9,
    "a probe in a container": [fail("docker exec db pg_isready", "no response")] * 9,
    "a status behind options": [run("kubectl -n prod --context eu get pods", "web 0/1")] * 9,
    "a resource that is being made": [run("aws rds describe-db-instances", '"creating"')] * 9,
    "a readiness probe": [fail("pg_isready", "no response")] * 9,
    "a job that says it is not done": [run("./job status", '{"state": "IN_PROGRESS"}')] * 9,
    "a tool that says it is not done": [other("mcp__ci__get_run", "other", "queued")] * 9,
    "a tool that waits": [other("mcp__browser__wait_for", "other", PAGE)] * 9,
    "reading the output of an earlier turn's job": [read("/tmp/b1.output")] * 9,
    "watching a log on another machine": [run("ssh box 'tail -3 train.log'", "step 1")] * 9,
    "the host's waiting tool": [other("TaskOutput", "wait", "running")] * 20,
    "watching a log": [run("tail -5 build.log", "compiling")] * 9,
    "watching CI": [fail("gh pr checks", "build pending")] * 9,
    "watching processes": [fail("ps aux | grep -c [m]ake", "0")] * 9,
    "paging": [run("./next-page", f"rows {n}0 to {n}9") for n in range(20)],
    "paging that differs in the middle": [
        run("./next-page", f"{PAGE * 5}{n}{PAGE * 5}") for n in range(9)
    ],
    "clicking Next": [CLICK] * 20,
    "pressing a key": [run("tmux send-keys -t app Down", "")] * 20,
    "tapping a phone": [run("adb -s phone shell input keyevent 20", "")] * 20,
    "looking at one picture as it changes": [run("./shoot", "Shot"), read("a.png", "")] * 9,
    "going back to one page between searches": rounds(
        9, lambda n: [run(f"grep {n} a.py", f"{n}"), read("a.py", PAGE)]
    ),
    "a few runs of a benchmark": [run("./bench", f"parse: {n}0ms") for n in range(5)],
    "bisecting": rounds(9, lambda n: [PYTEST, run("git bisect bad", f"{9 - n} revisions left")]),
    "one command in many folders": [
        fail(f"cd p{n} && npm run lint", "npm error Missing script") for n in range(9)
    ],
    "a time limit coming nearer": rounds(
        9, lambda n: [fix(n), fail("pytest", f"E  AssertionError: took {9 - n}0ms, limit 5ms")]
    ),
    "trying again on the user's word": [PYTEST, other("AskUserQuestion", "note", "Retry")] * 9,
    "git status between other looks": rounds(
        9, lambda n: [run("git status", PAGE), read(f"{n}.py")]
    ),
    "searches that find nothing": [fail(f"grep -r name{n} src") for n in range(20)],
    "one missing viewer on many files": [
        fail(f"xxd {n}.dat", "sh: xxd: not found") for n in range(9)
    ],
    "batch edits": rounds(20, lambda n: [read(f"{n}.py"), fix(0, f"{n}.py")]),
    "batch edits under a steady script": after_fixes(
        run("python count.py", "12 files"), lambda n: fix(0, f"{n}.py"), 9
    ),
    "batches that time out": [fail(f"./ocr {n}", "Command timed out after 2m") for n in range(9)],
    "misses in different files": [
        edit(f"{n}.py", "a", "b", error="Not read yet") for n in range(9)
    ],
    "misses between hits": rounds(9, lambda n: [edit("a", f"{n}", "", f"No {n}"), fix(n, "a")]),
    "refactoring under green tests": after_fixes(run("pytest", "9 passed in 0.1s"), count=9),
    "refactoring under a passing script": after_fixes(run("./check.sh", "All OK"), count=9),
    "green tests that log an error": after_fixes(
        run("npm test | tail", "Error: no card\nTests: 9 passed, 9 total"), count=9
    ),
    "red and green in turn": rounds(
        9, lambda n: [fix(2 * n), PYTEST, fix(2 * n + 1), run("pytest")]
    ),
    "new tests beside an old failure": rounds(
        9, lambda n: [fix(n), fail("pytest", f"FAILED test_old\n1 failed, {n + 1} passed")]
    ),
    "a rising score above one footer": rounds(
        9, lambda n: [fix(n), fail("./grade", f"score 0.{n}\nnot good enough")]
    ),
    "print debugging": after_fixes(PYTEST, lambda n: edit("a.py", "x", f"print(x{n})\nx"), 9),
    "print debugging by sed": after_fixes(
        PYTEST, lambda n: run(f"sed -i '{n}i console.log(x)' a.js"), 9
    ),
    "print debugging by rewriting": rounds(
        9, lambda n: [edit("a.py", None, f"print(x{n})"), fail("python a.py", f"x{n}\n{ERROR}")]
    ),
    "writing docs beside a steady script": after_fixes(
        run("python demo.py", "total: 41"), lambda n: fix(n, "NOTES.md"), 9
    ),
    "a search for errors that finds none": after_fixes(fail("tsc 2>&1 | grep error"), count=9),
    "a count of no errors": after_fixes(run("./lint | tail", "Errors: 0\nFAILED: 0"), count=9),
    "a passing verdict under a logged error": after_fixes(
        run("go test | tail", "db error: closed\nPASS\nok  \tshop\t0.1s"), count=9
    ),
    "scrolling through screenshots": [
        other("mcp__browser__scroll", "other", "Scrolled"),
        other("mcp__browser__screenshot", "other"),
    ]
    * 9,
    "showing a file after formatting it": after_fixes(
        run("black a.py; sed -n 1,9p a.py", "except ValueError:"), count=9
    ),
    "one red test after another, each made green": rounds(
        9, lambda n: [fail(f"go test -run {n}", "FAIL shop"), fix(n), run("go test ./...", "ok")]
    ),
    "one conflict after another, each committed": rounds(
        9, lambda n: [fail(f"git merge b{n}", "Automatic merge failed"), run(f"git commit -m {n}")]
    ),
    "dead links among live ones": rounds(
        9, lambda n: [lookup(f"{n}", "404", failed=True), lookup(f"{n}/new", f"page {n}")]
    ),
    "errors provoked on purpose": [
        run(f"./tool bad{n}; echo $?", "error: bad input\n2") for n in range(9)
    ],
    "output cut short by head": [
        run(f"python show.py {n} | head", "BrokenPipeError: [Errno 32] Broken pipe")
        for n in range(9)
    ],
    "reading about errors": rounds(
        9, lambda n: [fix(n), run("grep Error a | head", "KeyError: 1")]
    ),
    "proving a test by undoing the fix": [*flip(), flip()[0]],
    "comparing tests with and without a change": rounds(
        9, lambda n: [flip()[0], fail(f"pytest {n}", f"{n}"), flip()[1], run(f"pytest {n}")]
    ),
    "mutation testing": rounds(
        9, lambda n: [fix(n), fail("pytest", f"FAILED test_{n}"), run("git restore src/cart.py")]
    ),
    "paging with an overlap": [view(30 * n, 40) for n in range(40)],
    "reading files that are much alike": [read(f"p{n}/package.json", PAGE) for n in range(30)],
    "showing files that are much alike": [run(f"cat p{n}/a.json", PAGE) for n in range(30)],
    "a job on file after file": [run(f"./convert {n}.png", "Done.") for n in range(30)],
    "a job in folder after folder": [run(f"cd p{n} && make", PAGE) for n in range(30)],
    "records that differ in one line": [
        run(f"curl api/items/{n}", "".join(f"field {m}\n" for m in range(20)) + f"id {n}")
        for n in range(30)
    ],
    "deleting passage after passage": [edit("a.py", f"old {n}", "") for n in range(30)],
    "one line added in place after place": [
        edit("a_test.go", f"func Test{n}() {{", f"func Test{n}() {{\nt.Parallel()")
        for n in range(30)
    ],
    "one compiler message for ever fewer lines": rounds(9, lambda n: [fix(n), stray_braces(9 - n)]),
    "looking at each edit, and at the place of the next": rounds(
        30, lambda n: [fix(n), view(0, 40), view(10, 40)]
    ),
    "edit after edit to one file": [fix(n) for n in range(30)],
    "reading a file again after each edit": rounds(30, lambda n: [fix(n), view(0, 40)]),
    "five checks after each edit": rounds(
        9, lambda n: [fix(n), *(run(f"make check{m}", PAGE) for m in range(5))]
    ),
    "restoring a copy between trials": rounds(
        9, lambda n: [fix(n), fail("pytest", f"FAILED test_{n}"), run("cp a.bak src/cart.py")]
    ),
    "a refusal now and then": rounds(9, lambda n: [forbidden(run(f"rm {n}")), run(f"./do {n}")]),
    "asking a server until its answer changes": [run("gh api pulls/3 --jq .comments", "0")] * 20,
    "watching a count in a database": [run("psql -c 'select count(*) from jobs'", "7")] * 20,
    "watching a long file that a job writes": [run("./train &"), *[read("out.txt", PAGE)] * 9],
    "request after request with one receipt": [
        run(f"gh api graphql -f thread={n}", '{"isResolved":true}') for n in range(30)
    ],
    "one mistake mended in place after place": rounds(
        20,
        lambda n: [fail("go vet", f"vet: a.go:{9 + 40 * n}:2: undefined: old"), view(0, 9), fix(n)],
    ),
    "the same, in words that the rules do not know": rounds(
        9, lambda n: [fail("go vet", f"vet: a.go:{9 + 40 * n}:2: too few arguments"), fix(n)]
    ),
    "one helper in the place of block after block": [
        edit("a_test.go", f"dir := make{n}()\nfill{n}(dir)", "dir := setUp(t)") for n in range(30)
    ],
    "one conflict in branch after branch": rounds(
        9,
        lambda n: [
            fail(f"git merge b{n}", "CONFLICT (content): Merge conflict in go.sum"),
            run("git checkout --theirs go.sum"),
            run("git add . && git merge --continue", "ok"),
        ],
    ),
    "editing a file that a formatter keeps rewriting": rounds(
        9,
        lambda n: [
            run("make fmt"),
            replace(fix(n), output="File has been modified since read", failed=True),
            read("/app/src/cart.py", f"rate = {n}"),
            fix(n),
        ],
    ),
    "keeping a to-do list": [other("TodoWrite", "note", "Updated")] * 9,
}


@pytest.mark.parametrize("calls", HEALTHY.values(), ids=HEALTHY)
@pytest.mark.parametrize("failing_edits", [2, 3])
def test_healthy_work_hears_nothing(calls, failing_edits):
    assert Agent(failing_edits=failing_edits).kinds(calls) == {}


PASSES = {
    "maven": "[ERROR] no card\n[INFO] BUILD SUCCESS\n[INFO] Total time: 2 s\n[INFO] Finished",
    "rspec": "Error: no card\n5 examples, 0 failures",
    "node": "✔ throws TypeError: bad\n# pass 3\n# fail 0",
    "go": "a_test.go:3: error: closed\n--- PASS: TestFailover\nPASS\nok  \tshop\t0.1s",
    "eslint": "✖ 3 problems (0 errors, 3 warnings)",
    "next": "● /blog/[slug]",
}


@pytest.mark.parametrize("output", PASSES.values(), ids=PASSES)
def test_a_pass_behind_a_pipe_is_no_failure_whatever_else_it_prints(output):
    assert Agent().kinds(after_fixes(run("make test | tail", output), count=9)) == {}


# In each, `{n}` moves with the clock or the file's length, and `{value}` with progress.
FAILURES = {
    "pytest": "E   assert {value} == 9\ntest_a.py:{n}: AssertionError\n1 failed in 0.{n}s",
    "python": '  File "a.py", line {n}\n    rates[{value}]\n    ~~~~~^^^\nKeyError: 0',
    "object": "ValueError: <Cart object at 0x7f3a5c0012{n}0> holds {value} items too many",
    "jest": "FAIL a.test.js ({n}.1 s)\n Expected: 9\n Received: {value}\n > {n} | expect(x)",
    "tsc": "src/a.ts({n},5): error TS2304: Cannot find name 'x{value}'.",
    "eslint": "  {n}:5  error  'x{value}' is not defined  no-undef\n✖ 1 problem (1 error)",
    "go": "--- FAIL: TestAdd (0.0{n}s)\n    a_test.go:{n}: sum is {value}\nFAIL\tshop\t0.{n}s",
    "rustc": "error[E0308]: mismatched types\n --> src/m{value}.rs:{n}:5\nerror: could not compile",
    "cargo": "thread 'adds' (7{n}) panicked at src/a.rs:{n}:9:\n  left: {value}\n right: 9",
    "node": "(node:7{n}) TypeError: x{value} is not a function",
    "maven": "[ERROR] CartTest.adds:{n} expected: <9> but was: <{value}>\nTotal time: {n}.2 s",
    "gcc": "a.c:{n}:3: \x1b[1;31merror:\x1b[0m 'x{value}' undeclared\nmake: *** [a] Error 1",
    "rspec": "Failure/Error: expect(x)\n got: {value}\nFinished in 0.{n} seconds\n1 failure",
    "ruff": "a.py:{n}:8: F401 `x{value}` imported but unused\nFound 1 error.",
    "ruff in full": "F821 Undefined name `x{value}`\n --> a.py:{n}:7\nFound 1 error.",
    "doctest": "Expected:\n    9\nGot:\n    {value}\n***Test Failed*** 1 failures.",
    "kotlin": "e: file:///A.kt:{n}:5 Unresolved reference: x{value}\nBUILD FAILED in {n}s",
    "javac": "A.java:{n}: error: cannot find symbol\n  symbol: method x{value}()\n1 error",
    "java": "[ERROR] expected: <9> but was: <Cart{value}@1b6d35{n}f>",
    "a test's folder": "--- FAIL: TestA\n a_test.go:3: /tmp/TestA81723{n}4/001/{value} is empty",
    "an id": "Error: order 3f2a9c1{n}-7b4{n}-4e58-b1d6-90c3e8a7d51{n} has {value} items",
    "a diff": "--- FAIL: TestAdd (0.0{n}s)\n  - Total: 9,\n  + Total: {value},\nFAIL",
    "under npm": "stock is off by {value} (took {n}ms)\nnpm error Lifecycle script failed",
    "unknown": "12:00:0{n} stock is off by {value} (took {n}ms)",
}


@pytest.mark.parametrize("output", FAILURES.values(), ids=FAILURES)
def test_a_failure_is_the_same_when_only_times_and_lines_move(output):
    calls = rounds(4, lambda n: [fix(n), fail("make test", output.format(n=n, value=1))])
    assert Agent().kinds(calls) == {8: "failing_edits"}


@pytest.mark.parametrize("output", FAILURES.values(), ids=FAILURES)
def test_a_failure_whose_values_move_is_progress(output):
    calls = rounds(9, lambda n: [fix(n), fail("make test", output.format(n=1, value=n))])
    assert Agent().kinds(calls) == {}


@pytest.mark.parametrize("limit", [2, 3, 4, 5])
def test_each_limit_moves_its_own_rule(limit):
    fixes = after_fixes(PYTEST, count=limit)
    assert Agent(failing_edits=limit).kinds(fixes) == {len(fixes): "failing_edits"}
    assert Agent(repeated_errors=limit).kinds([PYTEST] * limit) == {limit: "repeated_errors"}


@pytest.mark.parametrize(
    ("make", "responses"),
    [
        (lambda n: run("ls", "a.py"), 3),
        (lambda n: PYTEST, 3),
        (lambda n: edit("a.py", f"{n}", "new", error="Not read yet"), 3),
        (lambda n: fail(f"python {n}.py", MISSING), 4),
        (lambda n: forbidden(run(f"./tool {n}")), 4),
        (lambda n: view(n % 9, 9, shift=n), 11),
    ],
)
def test_calls_of_one_response_that_come_out_alike_count_once(make, responses):
    agent = Agent()
    said = [agent.respond([make(9 * n + m) for m in range(9)]) for n in range(responses)]
    assert said == [[]] * (responses - 1) + [["warn"]]


def misses(between):
    return rounds(3, lambda n: [*between, edit("/app/a.py", f"{n}", "new", error="Not found")])


ADVICE = {
    "edits made blind": (misses([]), "Read the file again"),
    "edits after reading another file": (misses([read("b.py")])[1:], "Read the file again"),
    "edits after reading the file": (misses([read("/app/a.py")])[1:], "has not helped"),
    "edits after showing the file": (misses([run("cat a.py", "x")])[1:], "has not helped"),
    "fixes made blind": (after_fixes(PYTEST), "read the code involved"),
    "fixes after reading": ([PYTEST, read("a.py"), *after_fixes(PYTEST)[1:]], ": print the values"),
    "fixes after printing": (
        [PYTEST, edit("a.py", "x", "print(x)\nx"), *after_fixes(PYTEST)],
        "Question what those fixes all assume",
    ),
}


@pytest.mark.parametrize(("calls", "advice"), ADVICE.values(), ids=ADVICE)
def test_advice_never_proposes_what_the_agent_has_just_tried(calls, advice):
    (warning,) = Agent().findings(calls).values()
    assert advice in warning.text


def test_files_may_be_read_again_after_a_compaction():
    agent = Agent()
    pages = [view(40 * n, 40) for n in range(20)]
    agent.findings(pages)
    loops.note_compaction(agent.memory, agent.now)
    assert agent.kinds(pages) == {}
    assert agent.kinds(view(40 * n + 1, 30) for n in range(10)) == {10: "no_progress"}


def test_new_lines_stay_new_however_many_have_been_seen():
    assert Agent().kinds(view(400 * n, 400) for n in range(150)) == {}


def test_a_failure_that_returns_after_a_pass_is_a_new_episode():
    calls = [*[PYTEST] * 3, fix(0), run("pytest", "1 passed"), fix(1), *[PYTEST] * 3]
    assert Agent().actions(calls) == {3: "warn", 9: "warn"}


@pytest.mark.parametrize(
    "poll",
    [
        [fail("sleep 60; curl localhost:3000", REFUSED)],
        [other("TaskOutput", "wait", "running")],
        [run("./status", "queued"), run("sleep 120")],
    ],
)
def test_polling_is_warned_of_once_after_30_minutes_and_never_denied(poll):
    ((number, finding),) = Agent().findings(poll * 100, seconds=60).items()
    assert (number, finding.kind, finding.action) == (30 + len(poll), "no_progress", "warn")
    assert "30 minutes" in finding.text


def test_a_server_whose_answer_never_changes_is_warned_of_in_the_end():
    (finding,) = Agent().findings([run("gh api pulls/3", "0")] * 100, seconds=60).values()
    assert "no change for 30 minutes" in finding.text


def test_polling_that_shows_progress_may_take_all_day():
    calls = [run("sleep 600; tail -1 train.log", f"epoch {n // 2}") for n in range(150)]
    assert Agent().kinds(calls, seconds=600) == {}


def test_a_warning_names_its_evidence_and_stores_none_of_it():
    agent = Agent()
    call = fail("deploy --token hunter2 \x1b[2J", "Error: hunter2 is wrong")
    warning, denial = agent.findings([fix(0, "hunter2.py"), *[call] * 5]).values()
    assert warning.text.startswith("`deploy --token hunter2 ?[2J` has failed 3 times")
    assert '("Error: hunter2 is wrong")' in warning.text
    assert (warning.key, denial.key) == ("loop.repeated_errors", "loop.block_ignored")
    stored = [agent.stored(), warning.reason, warning.figures, denial.reason, denial.figures]
    assert "hunter2" not in json.dumps(stored)


def test_memory_stays_small_however_long_the_turn():
    agent = Agent()
    agent.findings(rounds(300, lambda n: [fix(n, f"{n}.py"), *[fail(f"t{n}", f"Error: {n}")] * 4]))
    agent.findings(rounds(300, lambda n: [edit(f"{n}", "a", "b", "No"), fail(f"u{n}", "Error: 1")]))
    assert len(agent.stored()) < 12_000


FINISHED = "    Finished `dev` profile [unoptimized + debuginfo] target(s) in 0.21s"
UNUSED = "warning: unused import: `std::error::Error`\n --> lib.rs:1:5\n1 | use std::error::Error;"
PASSING = {
    "cargo check | tail": f"{UNUSED}\n{FINISHED}",
    "cargo check | head": UNUSED,
    "cargo build | tail": f"warning: never read\n  | ^^^ help: try `_error: String`\n{FINISHED}",
    "make | tail": "a.c:3:5: warning: no case 'error:'\n    3 | error: return 1;",
    "go test -v ./... | tail": "ERROR db closed\nok  \tapp/a"
    + "\n?   \tapp/b\t[no test files]" * 2,
    "cargo test | head": "running 41 tests\ntest error::shows ... ok",
    "node --test | tail": "# pass 2\n# fail 0",
    "npx tape | head": "TAP version 13\n# fail on bad input\nok 1 throws\n# next\n# other",
    "php -l a.php": "No syntax errors detected in a.php",
}


@pytest.mark.parametrize("command", PASSING)
def test_a_passing_check_may_speak_of_errors(command):
    assert not Agent().findings(after_fixes(run(command, PASSING[command]), count=5))


def python_trace(file="app.py", line=3, function="<module>"):
    return f'Traceback:\n  File "{file}", line {line}, in {function}\n{MISSING}'


@pytest.mark.parametrize(
    ("output", "has_moved_on"),
    [
        (lambda n: python_trace(file=f"part{n}.py"), True),
        (lambda n: python_trace(function=f"step{n}"), True),
        (lambda n: python_trace(line=20 * n + 3), True),
        (lambda n: f"test_a.py:3: \nE   {MISSING}\napp.py:{20 * n + 3}: ImportError", True),
        (lambda n: f"Error: Cannot find module './utils'\n    at load (part{n}.js:1:5)", True),
        (lambda n: python_trace(line=n + 3), False),
        (lambda n: f"Error: Cannot find module './utils'\n    at load (app.js:{n}:5)", False),
    ],
)
def test_one_error_that_is_mended_in_place_after_place_is_no_loop(output, has_moved_on):
    calls = rounds(6, lambda n: [fail("make check", output(n)), fix(n)])
    assert bool(Agent().findings(calls)) != has_moved_on


def test_nodes_tally_shows_a_failure_behind_a_pipe():
    assert Agent().findings([run("node --test | tail -3", "# pass 2\n# fail 1\n# todo 0")] * 3)


def test_an_error_beside_a_warning_is_still_a_failure():
    check = run("cargo check | tail", f"{UNUSED}\nerror[E0308]: mismatched types")
    (warning,) = Agent().findings(after_fixes(check)).values()
    assert "E0308" in warning.text


HUGE = {
    "one line": lambda: fail("make", "Error: " + "a" * 10_000_000),
    "error lines": lambda: run("make | tail", "error: 1 failed at 0x1f\n" * 400_000),
    "binary": lambda: fail(
        "cat a.bin", (bytes(range(256)) * 40_000).decode(errors="surrogateescape")
    ),
    "many commands": lambda: fail("a|" * 50_000),
    "many edits": lambda: fail("".join(f"echo>{n};" for n in range(10_000)) + "make"),
    "nested substitutions": lambda: fail('"$(' * 33_000),
    "a written file": lambda: edit("a.py", None, "print(1)\n" * 1_000_000),
}


@pytest.mark.parametrize("make", HUGE.values(), ids=HUGE)
def test_a_huge_call_gives_a_short_warning(make):
    agent, call = Agent(), make()
    (warning,) = agent.findings([call] * 3).values()
    assert len(warning.text) < 400
    assert len(agent.stored()) < 12_000
