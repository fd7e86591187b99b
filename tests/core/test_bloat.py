import pytest

from orstrum.core.detectors import bloat
from orstrum.core.model.policy import Bloat
from tests.support.calls import run

RULES = Bloat(context_tokens=200_000, tool_output_kb=512)
LIMIT_BYTES = 512 * 1024


def printing(size, cut=False):
    call = run("cat secret.bin", "the first lines")
    call.size, call.cut = size, cut
    return call


def test_output_is_warned_of_only_past_the_limit():
    assert bloat.output(bloat.OutputMemory(), printing(LIMIT_BYTES), RULES) is None
    finding = bloat.output(bloat.OutputMemory(), printing(LIMIT_BYTES + 1), RULES)
    assert (finding.kind, finding.action) == ("output_bloat", "warn")
    assert "`cat secret.bin` gave 513 KB of output, over the limit of 512 KB" in finding.text
    assert "secret" not in f"{finding.reason} {finding.figures}"


def test_output_that_the_host_cut_is_warned_of_once_and_whole_output_every_time():
    memory = bloat.OutputMemory()
    cuts = [False, True, True, False]
    warned = [bool(bloat.output(memory, printing(2**21, cut), RULES)) for cut in cuts]
    assert warned == [True, True, False, True]


def test_a_small_cut_output_does_not_use_up_the_warning():
    memory = bloat.OutputMemory()
    assert bloat.output(memory, printing(40_000, cut=True), RULES) is None
    assert bloat.output(memory, printing(2**21, cut=True), RULES)


@pytest.mark.parametrize(
    ("sizes", "warned"),
    [
        ([200_000, 200_001, 300_000], [200_001]),
        ([250_000, 40_000, 210_000], [250_000, 210_000]),
        ([201_000, 199_000, 202_000], [201_000]),
        ([201_000, 0, 202_000], [201_000]),
    ],
)
def test_a_large_context_is_warned_of_again_only_after_it_has_shrunk(sizes, warned):
    memory = bloat.ContextMemory()
    findings = [bloat.context(memory, tokens, RULES) for tokens in sizes]
    assert [finding.figures["tokens"] for finding in findings if finding] == warned
