"""What to keep when the ledger meets a response that it may already hold.

A response is met again as its later lines are written, in the forks and subagents that copy it,
and whenever its transcript is read again.
"""

from orstrum.core.model.request import Request, Tier


def is_same(old: Request, new: Request) -> bool:
    """Whether two requests with one id are one response. A relay may give all the same id."""
    if new.certain:
        return True
    if old.at == new.at:
        is_copy = old.copied or new.copied or prompt(old) == prompt(new)
        return is_copy or _spender(old) == _spender(new)
    if new.id_reused or prompt(old) != prompt(new):
        return False
    return old.session == new.session or old.copied or new.copied or old.output == new.output


def merged(old: Request, new: Request) -> Request | None:
    """The response with all that is now known of it, or None if `new` adds nothing."""
    owner = new if _remoteness(new) < _remoteness(old) else old
    if not new.certain and prompt(new) != prompt(old):
        # One of the two is a gateway's estimate. The response's own transcript has the last word.
        is_own = _spender(new) == _spender(owner) and new.copied <= old.copied
        counted = new if is_own else old
    else:
        counted = new if new.output > old.output else old
    # A hook that reads only the end of a long transcript can miss the line that sets the tier.
    tier = new.tier if old.tier is Tier.STANDARD else old.tier
    branch = owner.branch or new.branch
    if (
        owner is old
        and counted is old
        and tier is old.tier
        and branch == old.branch
        and new.calls.keys() <= old.calls.keys()
    ):
        return None
    result = _owned_as(counted, owner)
    result.calls = old.calls | new.calls
    result.plan = owner.plan
    result.tier = tier
    result.branch = branch
    return result


def corrected(old: Request, new: Request, is_covered: bool) -> Request | None:
    """What replaces a row of an earlier release, or None if `new` is only a copy of that row.

    `is_covered` says that `new` comes from the very transcript that gave the row.
    """
    if not is_covered and _remoteness(new) > _remoteness(old):
        return None
    moves = is_covered or (_remoteness(new), new.at) < (_remoteness(old), old.at)
    fixed = _owned_as(new, new if moves else old)
    # Hooks have known some things that no transcript shows.
    fixed.plan = old.plan and new.plan
    fixed.calls = new.calls or old.calls
    if prompt(new) == prompt(old):
        fixed.output = max(new.output, old.output)
    fixed.nanos = old.nanos
    return fixed


def prompt(request: Request) -> tuple[int, int, int]:
    return request.input, request.cache_read, request.cache_write


def _owned_as(request: Request, owner: Request) -> Request:
    result = request.copy()
    result.at = owner.at
    result.session = owner.session
    result.agent = owner.agent
    result.project = owner.project
    result.copied = owner.copied
    return result


def _remoteness(request: Request) -> tuple[bool, bool]:
    """Forks and subagents copy history. Of two claims to one response, the lesser is the real."""
    return request.copied, request.agent != ""


def _spender(request: Request) -> tuple[str, str]:
    return request.session, request.agent
