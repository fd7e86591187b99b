import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orstrum.core.shell import Join, edits_in_place, git_words, looks_only, parse


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", []),
        ("ls  -la\tsrc", [["ls", "-la", "src"]]),
        ("""echo 'a; b' "c | d" e\\ f ''""", [["echo", "a; b", "c | d", "e f", ""]]),
        (r"""echo "say \"hi\" \n" a"b"'c' """, [["echo", 'say "hi" \\n', "abc"]]),
        ("make \\\n  all", [["make", "all"]]),
        ("# rm -rf x\necho a#b $# # it's done", [["echo", "a#b", "$#"]]),
        ("(cd src && make) | tail", [["cd", "src"], ["make"], ["tail"]]),
        ("until curl x; do sleep 1; done", [["curl", "x"], ["sleep", "1"]]),
        ("if ! test -f a; then { rm b; }; fi", [["test", "-f", "a"], ["rm", "b"]]),
        ("sudo -u me env -i A=1 timeout -s KILL 5 time pytest -q", [["pytest", "-q"]]),
        ("ls | xargs -n 1 rm", [["ls"], ["rm"]]),
        ("command -v node", [["which", "node"]]),
        ('echo "at $(pwd)/x" `date`', [["pwd"], ["date"], ["echo", "at $()/x", "$()"]]),
        ("diff <(sort a) b", [["sort", "a"], ["diff", "$()", "b"]]),
        ("echo $((1 << 2))\nls", [["echo", "$()"], ["ls"]]),
        ("echo 'never closed; ls", [["echo", "never closed; ls"]]),
    ],
)
def test_a_line_is_split_into_unquoted_commands(text, words):
    assert [list(command.words) for command in parse(text)] == words


def test_each_command_knows_the_operator_before_it():
    commands = parse("a; b && c ||\n (d) | e |& f & g\nh")
    assert [command.after.value for command in commands] == [
        "",
        ";",
        "&&",
        "||",
        "|",
        "|",
        "&",
        ";",
    ]


def test_assignments_are_kept_apart_from_the_program():
    (command,) = parse("CI=1 env NAME='a b' /usr/bin/git commit x=y")
    assert command.assignments == {"CI": "1", "NAME": "a b"}
    assert (command.program, command.arguments) == ("git", ("commit", "x=y"))


@pytest.mark.parametrize(
    ("text", "writes", "appends"),
    [
        ("make >out 2>>'the log'", ["out"], ["the log"]),
        ("make &> out", ["out"], []),
        ("make >/dev/null 2>&1 >&2 <in", [], []),
        ("> emptied", ["emptied"], []),
        ("echo '>' \"a > b\"", [], []),
        ("[[ a > b ]]", [], []),
    ],
)
def test_only_redirects_to_files_are_writes(text, writes, appends):
    (command,) = parse(text)
    assert (list(command.writes), list(command.appends)) == (writes, appends)


def test_a_heredoc_is_input_and_not_commands():
    write, run, count = parse("cat <<-'EOF' > a.py && python a.py\nrm it's\n\tEOF\nwc <<< 'x y'")
    assert (write.stdin, write.writes) == ("rm it's\n", ("a.py",))
    assert (run.words, count.stdin) == (("python", "a.py"), "x y")


def test_a_commit_message_in_a_heredoc_hides_no_later_command():
    text = 'git commit -m "$(cat <<\'EOF\'\nDon\'t "rm" (yet\nEOF\n)" && git push'
    assert [git_words(each) for each in parse(text)] == [(), ("commit", "-m", "$()"), ("push",)]


@pytest.mark.parametrize(
    ("looking", "changing"),
    [
        ("cat a 2>/dev/null", "cat a > b"),
        ("sed -n 1,5p a", "sed -ni.bak 1,5p a"),
        ("git -C src --no-pager diff", "git -C diff checkout ."),
        ("git stash list", "git stash"),
        ("git branch", "git branch -D main"),
        ("find . -exec grep x {} +", "find . -exec rm {} +"),
        ("find . -name x", "find . -name x -delete"),
        ("tee /dev/stderr", "tee log"),
        ("sort a", "sort -o a a"),
        ("grep -i pytest a", "pytest"),
    ],
)
def test_looking_is_told_from_changing(looking, changing):
    assert looks_only(parse(looking)[0])
    assert not looks_only(parse(changing)[0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [("perl -0pi -e s/a/b/ f", True), ("sed --in-place 1d f", True), ("perl -Mstrict f", False)],
)
def test_edits_in_place_are_recognised(text, expected):
    assert edits_in_place(parse(text)[0]) is expected


@settings(database=None, deadline=None)
@given(st.lists(st.sampled_from([*" \n'\"\\`$#;&|()<>\0-=a2é", "git ", "find ", "timeout "])))
def test_any_text_can_be_read(pieces):
    for command in parse("".join(pieces)):
        assert command.after in Join
        assert looks_only(command) in (True, False)


@pytest.mark.parametrize(
    "piece", ["a ", "$(", '"', "((", "<<a ", "<<a\n", "env ", "a|", "2>", "\\"]
)
def test_a_huge_line_is_read_in_linear_time(piece):
    started = time.process_time()
    parse(piece * (100_000 // len(piece)))
    assert time.process_time() - started < 1
