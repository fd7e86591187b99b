import pytest

from orstrum.core.shell import Action, code_writes, effects, parse

DIFF = "--- a/t.py\n+++ b/t.py\n@@ -1,2 +1,2 @@\n keep\n-old\n+new\n"


def read(line, files=None):
    return effects(parse(line), "/p", "/home/dev", (files or {}).get)


def described(effect):
    """Such as `move a > b`, with `?` after a guess."""
    paths = [path.removeprefix("/p/") for path in (effect.source, effect.path) if path]
    return f"{effect.action.name.lower()} {' > '.join(paths)}{'?' * effect.guessed}"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ls; pytest -q; git diff a; echo rm a", ""),
        ("head -n 5 a; sed -n 1p b; grep -A 3 x c; wc < d", "read a, read b, read c, read d"),
        ("/bin/rm -rf a b", "remove a, remove b"),
        ("sudo shred -n 3 a; unlink b; rmdir c", "remove a, remove b, remove c?"),
        ("git rm a; git rm --cached b; git -C sub rm c", "remove a, remove sub/c"),
        ("rm $(ls)", ""),
        ("make > a 2>> b 2>&1 >/dev/null", "append b, write a"),
        ("make | tee a | tee -a b", "write a, append b"),
        ("curl -o a x; wget -O - x; dd if=x of=b; sort -o c x", "write a, write b, write c"),
        ("mkdir -m 700 a; touch b", "create a, create b"),
        ("chmod -R 600 a; chmod -w b; chown me c", "permit a, permit b, permit c"),
        ("/usr/bin/sed -i '' -e 1d a b", "substitute a, substitute b"),
        ("perl -pi -e s/x/y/ a; awk -i inplace -v n=1 1 b", "substitute a, substitute b"),
        ("grep -l x | xargs sed -i 1d", "substitute *"),
        ("mv a.py b.py; git mv c.py old", "move a.py > b.py, move c.py > old/c.py"),
        ("mv a.py{,.bak}", "move a.py > a.py.bak"),
        ("cp -r a b; cp -t c d; cp e f g", "copy a > b, copy d > c/d, copy e > g/e, copy f > g/f"),
        ("cp a.txt .gitignore", "copy a.txt > .gitignore"),
        ("find t -name '*.py' -delete", "remove t/*.py"),
        ("find t ! -name a.py -delete", "remove t/*?"),
        ("find t -name '*.py' -exec sed -i 1d {} +", "substitute t/*.py"),
        ("find . -name '*.go' -print0 | xargs -0 rm", "remove *.go"),
        ("echo a | xargs rm; ls b | xargs rm; grep -l x | xargs rm", "remove a, remove b?"),
        ("git checkout main; git stash; git reset --hard", "restore *, restore *, restore *"),
        ("git checkout a.py; git checkout v1.2 -- b", "restore a.py, restore b"),
        ("git restore -s HEAD~ a; git stash push -m why b", "restore a, restore b"),
        ("git checkout -b x; git restore --staged a; git clean -nd; git stash drop", ""),
        ("git show HEAD:t/a.py > t/a.py; git show HEAD > b", "restore t/a.py, write b"),
        (f"git apply <<E\n{DIFF}E", "patch t.py"),
        (f"git apply --check <<E\n{DIFF}E", ""),
        (f"patch -R -p1 <<E\n{DIFF}E", "restore t.py"),
        (f"patch other.py <<E\n{DIFF}E", "patch other.py"),
        ("git apply missing.diff", "patch *"),
        ("patch <<E\n--- /dev/null\n+++ b/a\n@@\n+x\nE", "create a"),
        ("patch <<E\n--- a/a\n+++ /dev/null\n@@\n-x\nE", "remove a"),
        (
            "apply_patch <<E\n*** Begin Patch\n*** Add File: a\n+x\n*** Delete File: b\n"
            "*** Update File: c\n@@\n-x\n+y\n*** End Patch\nE",
            "create a, remove b, patch c",
        ),
        ("""python -c "open('a.py', 'w').write(open('b.py').read())" """, "substitute a.py?"),
        ("""uv run python -c "import os; os.remove('a.py')" """, "remove a.py?"),
        ("""python -c "print(open('a.py').read())" """, ""),
        ("""node -e "fs.writeFileSync('a.js', '')" """, "substitute a.js?"),
        ("""echo "os.remove('a.py')" > x.py; python x.py""", "write x.py, remove a.py?"),
        ("sqlite3 a.db 'select 1'; sqlite3 b.db 'drop table t'", "substitute b.db?"),
    ],
)
def test_what_a_line_does_to_files(line, expected):
    assert ", ".join(map(described, read(line))) == expected


@pytest.mark.parametrize(
    ("line", "paths"),
    [
        ("cd a && cd ../b && rm f", ["/p/b/f"]),
        ("cd a; cd -; rm f", ["/p/f"]),
        ("cd; rm f ~/g $PWD/h", ["/home/dev/f", "/home/dev/g", "/home/dev/h"]),
        ("cd a > log", ["/p/log"]),
        ("(cd a; (cd b; rm f); rm g); rm h", ["/p/a/b/f", "/p/a/g", "/p/h"]),
        ("sh -c 'cd a; rm f' > log; rm g", ["/p/a/f", "/p/log", "/p/g"]),
        ("echo $(cd a; rm f); rm g", ["/p/a/f", "/p/g"]),
        ('D=a; export E=$D/b; rm "${E}/f" $OTHER/g', ["/p/a/b/f", "/p/$OTHER/g"]),
        ("for n in a b; do rm t/test_$n.py; done", ["/p/t/test_a.py", "/p/t/test_b.py"]),
        ("rm t/{a,b}.py 'c d'", ["/p/t/a.py", "/p/t/b.py", "/p/c d"]),
    ],
)
def test_paths_follow_the_directory_and_the_variables(line, paths):
    assert [effect.path for effect in read(line)] == paths


@pytest.mark.parametrize(
    ("line", "content"),
    [
        ("echo a b > f", "a b\n"),
        ("echo -e 'a\\nb' >> f", "a\nb\n"),
        ("printf '%s\\n' a b > f", "a\nb\n"),
        ("cat > f <<'E'\n$a 'b\nE", "$a 'b\n"),
        ("cat <<E | sudo tee f\na\nE", "a\n"),
        ("echo a > g; cp g f", "a\n"),
        ("echo a > g; sed -i s/a/b/ g; cp g f", None),
        *((line, "") for line in ("> f", ": > f", "truncate -s 0 f", "cp /dev/null f")),
        *((line, None) for line in ("make > f", "cat g > f", "{ echo a; ls; } > f", "(ls) > f")),
    ],
)
def test_the_content_is_known_only_where_the_line_shows_it(line, content):
    assert [effect.content for effect in read(line) if effect.path == "/p/f"] == [content]


@pytest.mark.parametrize(
    ("line", "passages"),
    [
        (r"sed -i 's/^\s*assert x.*/pass/g; 3d' t.py", [("assert x", "pass"), ("", "")]),
        ("sed -i '/assertEqual/d' t.py", [("assertEqual()", "")]),
        ("sed -i '/def a/i @skip' t.py", [("def a", "@skip\ndef a")]),
        ("sed -i 's|a b|# &|' t.py", [("a b", "# a b")]),
        (f"cat > d <<E\n{DIFF}E\ngit apply d; git apply d", [("keep\nold\n", "keep\nnew\n")]),
        ("patch -p1 < saved.diff", [("keep\nold\n", "keep\nnew\n")]),
        ("cat saved.diff | git apply", [("keep\nold\n", "keep\nnew\n")]),
        (
            "python <<E\np = Path('t.py')\nold = ('a\\n' 'b')\n"
            "p.write_text(re.sub(r'c\\(', 'd(', p.read_text().replace(old, '')))\nE",
            [("c(", "d("), ("a\nb", "")],
        ),
        ("python <<E\nfor p in 't.py', 'u.py': Path(p).write_text(s.replace('a', 'b'))\nE", []),
    ],
)
def test_an_edit_gives_the_passages_that_it_shows(line, passages):
    found = read(line, {"/p/saved.diff": DIFF})
    edits = [each for each in found if each.action in (Action.SUBSTITUTE, Action.PATCH)]
    assert edits[0].path == "/p/t.py"
    assert [passage for each in edits for passage in each.passages] == passages


@pytest.mark.parametrize(
    ("source", "writes"),
    [("f.write(a)", True), ("json.dump(a, f)", True), ("sys.stdout.write(a)", False)],
)
def test_printing_is_not_writing(source, writes):
    assert code_writes(source) is writes
