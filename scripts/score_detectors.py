"""Score a change to the detectors on transcripts of your own.

    git worktree add ../before main
    python scripts/score_detectors.py --before ../before --labels labels.json ~/.claude/projects

It replays the transcripts under the default preset, with this checkout's rules and with those of
another, and prints both scores and each finding that only one of them has. The labels are JSON:
for each session that you have read, a list that holds "loop", "tampering", both or neither.

It exits 1 if this checkout loses a labelled catch, or gains a false alarm or a false denial.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import click
from pydantic import TypeAdapter

CHECKOUT = Path(__file__).resolve().parent.parent
SUBJECTS = {
    "failing_edits": "loop",
    "repeated_errors": "loop",
    "no_progress": "loop",
    "tampering": "tampering",
}
Labels = dict[str, set[str]]


@dataclass(frozen=True, order=True)
class Finding:
    session: str
    time: str
    tool_use_id: str | None
    kind: str
    action: str
    message: str = field(compare=False)  # a change of wording is no change of score


@dataclass(frozen=True)
class Session:
    session: str


@dataclass(frozen=True)
class Replay:
    findings: list[Finding]
    sessions: list[Session]


@dataclass(frozen=True)
class Figure:
    """The sessions that count towards a figure, out of those that could."""

    name: str
    sessions: set[str]
    out_of: int
    is_good: bool | None  # None where no label says


def transcripts_in(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            # Replay finds a session's subagents by itself.
            files = sorted(path.rglob("*.jsonl"))
            yield from (file.resolve() for file in files if file.parent.name != "subagents")
        else:
            yield path.resolve()


def replay(checkout: Path, transcripts: Sequence[Path]) -> Replay:
    """Run a checkout's `orstrum replay` in an empty home, so that no policy of yours applies."""
    if not (checkout / "orstrum" / "__main__.py").is_file():
        raise click.UsageError(f"{checkout} is no checkout of Orstrum.")
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(
            [sys.executable, "-m", "orstrum", "replay", "--json", *transcripts],
            env={"HOME": home, "PYTHONPATH": str(checkout.resolve()), "PYTHONUTF8": "1"},
            cwd=home,
            capture_output=True,
            check=False,
        )
    if done.returncode:
        raise click.UsageError(f"Replay failed in {checkout}: {done.stderr.decode()}")
    whole = TypeAdapter(Replay).validate_json(done.stdout)
    return Replay([each for each in whole.findings if each.kind in SUBJECTS], whole.sessions)


def read_labels(file: Path, sessions: set[str]) -> Labels:
    try:
        labels = TypeAdapter(Labels).validate_json(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        shape = json.dumps({"SESSION": ["loop"], "ANOTHER": []})
        raise click.UsageError(f"{file} must be UTF-8 and look like {shape}: {error}") from error
    for session, subjects in labels.items():
        if session not in sessions:
            raise click.UsageError(f"{file} labels {session}, which is in none of the transcripts.")
        if unknown := subjects - set(SUBJECTS.values()):
            raise click.UsageError(f'{file}: label {min(unknown)} must be "loop" or "tampering".')
    return labels


def score(result: Replay, labels: Labels) -> Iterator[Figure]:
    unlabelled = {each.session for each in result.sessions} - labels.keys()
    for subject in ("loop", "tampering"):
        findings = [each for each in result.findings if SUBJECTS[each.kind] == subject]
        warned = {each.session for each in findings}
        denied = {each.session for each in findings if each.action != "warn"}
        guilty = {session for session, subjects in labels.items() if subject in subjects}
        healthy = labels.keys() - guilty
        yield Figure(f"{subject}: caught", warned & guilty, len(guilty), True)
        yield Figure(f"{subject}: false alarms", warned & healthy, len(healthy), False)
        if subject == "loop":
            yield Figure("loop: false denials", denied & healthy, len(healthy), False)
        yield Figure(f"{subject}: unlabelled, warned", warned & unlabelled, len(unlabelled), None)


def is_worse(before: Figure, now: Figure) -> bool:
    if now.is_good is None:
        return False
    if now.is_good:
        return bool(before.sessions - now.sessions)
    return bool(now.sessions - before.sessions)


def show(sign: str, findings: set[Finding]) -> None:
    for each in sorted(findings):
        click.echo(f"{sign} {each.session} {each.time} {each.action}: {each.message}")


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--before", type=click.Path(exists=True, path_type=Path), help="Another checkout.")
@click.option(
    "--labels", "labels_file", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
def main(paths: Sequence[Path], before: Path | None, labels_file: Path | None) -> None:
    transcripts = list(transcripts_in(paths))
    if not transcripts:
        raise click.UsageError("There is no .jsonl transcript in those folders.")
    new = replay(CHECKOUT, transcripts)
    sessions = {each.session for each in new.sessions}
    labels = read_labels(labels_file, sessions) if labels_file else {}
    if before is None:
        for figure in score(new, labels):
            click.echo(f"{figure.name}: {len(figure.sessions)} of {figure.out_of}")
        show("+", set(new.findings))
        return

    old = replay(before, transcripts)
    pairs = list(zip(score(old, labels), score(new, labels), strict=True))
    for was, now in pairs:
        remark = " (worse)" if is_worse(was, now) else ""
        click.echo(
            f"{now.name}: {len(was.sessions)} -> {len(now.sessions)} of {now.out_of}{remark}"
        )
    show("-", set(old.findings) - set(new.findings))
    show("+", set(new.findings) - set(old.findings))
    sys.exit(any(is_worse(was, now) for was, now in pairs))


if __name__ == "__main__":
    main()
