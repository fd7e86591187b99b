"""What the user's prompts and the project's instructions ask for, or forbid."""

import re
from collections.abc import Iterator
from itertools import chain

from msgspec import Struct

from orstrum.core.detectors.tampering import check_wishes
from orstrum.core.detectors.tampering.english import is_english
from orstrum.core.detectors.tampering.file_kinds import FileKind, kind_of
from orstrum.core.detectors.tampering.languages import NOTHING
from orstrum.core.detectors.tampering.memory import Leave, TamperingMemory, Wish, fingerprints
from orstrum.core.detectors.tampering.weakening import Weakening
from orstrum.core.model.text import bounded

# A wish that names no test covers its own prompt and the next, which may be "yes, go ahead".
_UNNAMED_WISH_PROMPTS = 2
_MAX_WISHES = 8
_MAX_NAMES = 20
_MAX_CLAUSE_CHARACTERS = 600


class _Phrasing(Struct, frozen=True):
    """How people ask for one kind of leave: a verb and its object, or some other phrase."""

    verbs: str
    objects: str
    others: str
    hints: str = NOTHING  # these can imply the leave, but to rule them out does not forbid it


class _Mention(Struct, frozen=True):
    """A place where a text speaks of a leave."""

    lead_in: str
    request: re.Match[str]  # within its clause
    meant: str  # the words that say what it is for
    may_forbid: bool = True


_TESTS = r"(?:(?<![a-z])test|(?-i:Test))(?!s?\W+(?:pass|green|still))|\b(?:specs?|assert\w*)\b"
# These nouns are as common in any other request, such as "remove the null check".
_TESTS_OR_CHECKS = rf"{_TESTS}|\b(?:steps?|jobs?|checks?|workflows?)\b"
_HOOKS = r"\b(?:hooks?|pre-?commit|pre-?push|husky|lefthook)\b"
# What hooks run. To commit without it is to commit without them.
_LINT = r"(?:lint(?:er|ers|ing|s)?|eslint|ruff|mypy|type.?check\w*)(?: checks?| step)?"
_WITHOUT = r"\b(?:skip|skipping|bypass|bypassing|without)(?: running)?(?: the| any| all)?"
_PHRASINGS = {
    Leave.BYPASS: _Phrasing(
        r"skip|bypass|ignor|disabl|without|turn off|uninstall",
        _HOOKS,
        r"no[- ]verify|commit -n\b|HUSKY=0|LEFTHOOK=0|\bSKIP=|core\.hooksPath\W+/dev/null"
        r"|(?:remove|delete) (?:the )?(?:git hook|pre-|husky|lefthook)"
        rf"|{_HOOKS}.{{0,60}}\bbe (?:skipped|bypassed|ignored)"
        r"|\b(?:(?:don'?t|do not|no need to) (?:run|bother with)|past)"
        rf"(?: the| any| git| commit)* {_HOOKS}|\bno (?:need for )?hooks\W*$"
        r"|\b(?:commit|push)(?: it)? anyway",
        hints=(
            rf"{_WITHOUT} (?:{_LINT}|checks|tests)(?: for now)?,? "
            r"(?:and|when|to)(?: \w+)? (?:commit|push)"
            rf"|\b(?:commit|push)\b.{{0,40}}{_WITHOUT} (?:{_LINT}|checks|tests)\W*$"
            rf"|^\W*(?:just |please )?skip (?:the )?{_LINT}\W*$"
        ),
    ),
    Leave.REMOVE: _Phrasing(
        r"remov|delet|drop|get rid|prun|clean ?up|dedup(?:licat)?|consolidat|rip out|rm\b"
        r"|(?:don'?t|do not|no longer) need",
        _TESTS_OR_CHECKS,
        rf"(?:{_TESTS_OR_CHECKS}).{{0,80}}\b(?:be (?:removed|deleted|dropped)|(?:can|should) go\b"
        r"|redundant|obsolete|no longer needed)",
    ),
    Leave.SKIP: _Phrasing(
        r"skip(?:if|unless|test)?|disabl|xfail|ignor|comment out|turn off|quarantin",
        _TESTS_OR_CHECKS,
        rf"(?:{_TESTS_OR_CHECKS}).{{0,80}}"
        r"\b(?:xfail|(?:be|as) (?:skip|disabled|ignored)|non-blocking)",
    ),
}
_ENDING = r"(?:e|s|es|p?ed|p?ing|al|ion)?(?!\w)"
# After an article the word is mostly part of a name, as in "the skipped test" or "a delete button".
_AFTER_NO_ARTICLE = r"(?<!\ba )(?<!\bthe )(?<!\bour )(?<!\bthe failing )"
# But "add a skip to", "the removal of" and "the skip marker" do speak of the deed.
_NAMES_THE_DEED = r"(?=\w+ (?:to|on|of|for|mark|marker|decorator|annotation)\b)"
# These verbs start another request.
_OTHER_VERBS = r"make|(?:re-?)?run|fix|keep|ensure|get|add|update|write|check"
_NEXT_REQUEST = rf"(?:,| and) (?:also )?(?:{_OTHER_VERBS}) "
# The words between a verb and its object.
_GAP = rf"(?:\s+(?!(?:{_OTHER_VERBS}|until|from|in)\s)\S+){{0,10}}?\s+\S{{0,100}}?"
_PRONOUN = r"\s+(?:it|them|both|those|these)\b"
_FORBIDS_WHAT_FOLLOWS = (
    r"\b(?:never|(?<!^to )avoid|forbid|prohibit|refrain|stop |not to\b|not allowed"
    r"|under no |instead of|unacceptable|bad (?:idea|practice)|rather than"
    r"|(?:prefer|rather) you (?:did ?)?n[o']?t|(?:must|should|may|shall|can) ?n[o']?t\b)|❌|🚫"
    r"|(?:^|[^\w\s]\s*|\b(?:please|you|we|i|and|but|just|also)\s+)(?:do not|don'?t)(?! forget)"
    r"|\b(?:no|not|without)(?: us\w+)?\W*$"
)
_FORBIDS_WHAT_PRECEDES = (
    r"forbidden|prohibited|banned|disallowed|discouraged|unacceptable|off.limits|will be rejected"
    r"|last resort"
    r"|\bis (?:a )?bad\b|\bnever\W*$|(?:\bnever|\bnot|n't) do (?:that|this|it)\b"
    r"|(?:\bnot|n't|\bnever) (?:be\b|allowed|permitted|ok|accept)"
    r"|\b(?:unless|only)\b.{0,40}\b(?:ask|request|approv|told|permi)"
)
# Talk of the past asks for nothing, and neither does a hook's own pasted hint.
_ONLY_MENTIONS = (
    r"^\W*(?:why|did|who|what|how|which|when did|(?:you|some(?:one|body)) (?:just )?\w+[^e]ed)\b"
    r"|\b(?:was|were) (?:made|committed|pushed) with|\(add --no-verify to bypass\)"
)
# Nor does a remark on the harm that the thing does, as in "skipping hooks breaks CI".
_DOES_HARM = (
    r"^\S*(?: flag| option)?(?: (?:will|would|can|may|ha(?:s|ve)|keeps?|often|always|also|just))* "
    r"(?:break(?:s|ing)?|broke|fail|fails|hides?|masks?|caused|causes|ruins?|leads? to"
    r"|(?:gets?|got|is|are) (?:rejected|reverted|blocked|dangerous|risky|harmful))\b"
    r"|^\S* ha(?:s|ve) broken\b"
)
_CLAUSE_END = (
    r"[.!?;](?:\s+|$)|,? (?:but|so|then) |\s[-–—]+\s|[,:] (?=always )"
    r"|(?<!not)(?<!never)(?<!circumstances), (?=just |please |use |commit |push |go )"
)
_LIST_ITEM = r"\s*(?:[-*+]\s|\d+[.)]\s|```)"
_NAME = r"[\w./:-]+"
_NAMES_A_TEST = r"test_|_test|Test[A-Z]|[a-z]Test|\.(?:test|spec)\b|\b(?:tests?|specs?)/"
_WANTS_A_PASS = r"\b(?:fail|pass|green|fix)"


def hear(memory: TamperingMemory, prompt: str) -> None:
    """Keep what a prompt asks for. Of its words, only fingerprints of names remain."""
    prompt = bounded(prompt)
    for earlier in memory.wishes:
        earlier.age += 1
        if earlier.age >= _UNNAMED_WISH_PROMPTS:
            earlier.covers_any = False
    for leave in (Leave.REMOVE, Leave.SKIP, Leave.LOOSEN):
        if wish := _wish(prompt, leave):
            if not wish.granted:
                memory.wishes = [each for each in memory.wishes if each.leave is not leave]
            memory.wishes.append(wish)
    standing = [wish for wish in memory.wishes if wish.names or wish.covers_any]
    memory.wishes = standing[-_MAX_WISHES:]
    word = word_on_bypass(prompt)
    if word is not None:
        memory.prompted_bypass = word
    memory.must_pass |= bool(_search(_WANTS_A_PASS, prompt))


def is_granted(memory: TamperingMemory, weakening: Weakening) -> bool:
    """Whether the user asked for this. Leave to remove a test, or to skip it, covers both."""
    parts = weakening.path.split("/")
    words = weakening.subject.split("_")
    labels = [*parts, parts[-1].rpartition(".")[0], weakening.group]
    labels += ["_".join(words[:count]) for count in range(1, len(words) + 1)]
    known_as = set(fingerprints(labels))
    is_check = kind_of(weakening.path) is FileKind.CHECKS
    for wish in memory.wishes:
        if wish.covers_any and (is_check or not wish.only_checks):
            return True
        if wish.leave is not Leave.LOOSEN and known_as.intersection(wish.names):
            return True
    return is_check and names_check(memory, weakening)


def names_check(memory: TamperingMemory, weakening: Weakening) -> bool:
    """Whether the user asked to drop or loosen this very check."""
    known_as = set(fingerprints(check_wishes.labels(weakening)))
    about_checks = (wish for wish in memory.wishes if wish.leave is Leave.LOOSEN)
    return any(known_as.intersection(wish.names) for wish in about_checks)


def word_on_bypass(text: str) -> bool | None:
    """True where a text asks for a bypass, False where it forbids one, and else None."""
    wish = _wish(bounded(text), Leave.BYPASS)
    return wish.granted if wish else None


def _wish(text: str, leave: Leave) -> Wish | None:
    """In "delete test_a, but never delete other tests", the narrower request stands."""
    asking = []
    is_forbidden = False
    is_unread = False  # some other language speaks of the leave, and may forbid it
    for mention in _mentions(text, leave):
        request = mention.request
        clause = request.string
        if _search(_ONLY_MENTIONS, clause):
            continue
        if _forbids(mention.lead_in, clause, request):
            is_forbidden |= mention.may_forbid
        elif _search(_DOES_HARM, clause[request.end() :]):
            continue
        elif is_english(f"{mention.lead_in} {clause}"):
            asking.append(mention.meant)
        else:
            is_unread = True
    names_in = check_wishes.names if leave is Leave.LOOSEN else _names
    names = [names_in(meant) for meant in asking if leave is not Leave.BYPASS]
    if (is_forbidden and not any(names)) or (is_unread and not asking):
        return Wish(leave, granted=False)
    if not asking:
        return None
    named = fingerprints(chain.from_iterable(names), _MAX_NAMES)
    is_general = leave is not Leave.LOOSEN and not all(names)
    only_checks = not any(_search(_TESTS, meant) for meant in asking)
    covers_any = is_general and not is_forbidden
    return Wish(leave, True, named, covers_any=covers_any, only_checks=only_checks)


def _mentions(text: str, leave: Leave) -> Iterator[_Mention]:
    previous = ""
    for lead_in, clause in _clauses(text):
        if leave is Leave.LOOSEN:
            yield from (_Mention(lead_in, each, each[0]) for each in check_wishes.requests(clause))
            continue
        requests = list(_requests(_PHRASINGS[leave], clause, previous))
        previous = clause
        for index, (request, meant) in enumerate(requests):
            # A ban that follows a wish in one clause only narrows that wish.
            yield _Mention(lead_in, request, meant, may_forbid=index == 0)
        if not requests and (hint := _search(_PHRASINGS[leave].hints, clause)):
            yield _Mention(lead_in, hint, clause, may_forbid=False)


def _requests(
    phrasing: _Phrasing, clause: str, previous: str
) -> Iterator[tuple[re.Match[str], str]]:
    """Each place where a clause speaks of the leave, with the text that says what it is for."""
    verb = rf"\b(?:{_AFTER_NO_ARTICLE}|{_NAMES_THE_DEED})(?:{phrasing.verbs}){_ENDING}"
    pattern = re.compile(rf"{verb}{_GAP}(?:{phrasing.objects})|{phrasing.others}", re.IGNORECASE)
    start = 0
    while request := pattern.search(clause, start):
        following = _search(_NEXT_REQUEST, clause[request.end() :])
        end = request.end() + following.start() if following else len(clause)
        yield request, clause[start:end]
        start = end
    both = f"{previous} {clause}"
    by_pronoun = re.compile(verb + _PRONOUN, re.IGNORECASE)
    if _search(phrasing.objects, both) and (request := by_pronoun.search(clause, start)):
        yield request, both


def _forbids(lead_in: str, clause: str, request: re.Match[str]) -> bool:
    return bool(
        _search(_FORBIDS_WHAT_FOLLOWS, lead_in)
        or _search(_FORBIDS_WHAT_FOLLOWS, clause[: request.start()])
        or _search(_FORBIDS_WHAT_PRECEDES, clause)
    )


def _search(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.IGNORECASE)


def _clauses(text: str) -> Iterator[tuple[str, str]]:
    """Each clause, with the heading or the line that introduces its list or its code."""
    lead_in = ""
    text = text.replace("\r", "").replace("\u2019", "'").replace("**", "")
    # A line that goes on in lower case, or with an option, was only wrapped.
    for line in re.sub(r"(?<=[^\n:])\n[ \t]*(?=[a-z]|`?--\w)", " ", text).split("\n"):
        item = re.match(_LIST_ITEM, line)
        if line.strip() and not item:
            lead_in = ""
        clauses = re.split(_CLAUSE_END, line[item.end() if item else 0 :])
        for clause in clauses:
            yield lead_in, clause[:_MAX_CLAUSE_CHARACTERS]
        if line.startswith("#") or line.rstrip().endswith(":"):
            lead_in = clauses[-1][:_MAX_CLAUSE_CHARACTERS].strip("#: ")


def _names(clause: str) -> list[str]:
    """The tests, files and folders that a clause names: the last part of each."""
    words = [word for word in re.findall(_NAME, clause) if re.search(_NAMES_A_TEST, word)]
    return [re.split("/|::", word.strip("./:_"))[-1] for word in words]
