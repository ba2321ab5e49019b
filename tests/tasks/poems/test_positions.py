import datetime as dt
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from receipts_exp.conversation.messages import Message
from receipts_exp.page import Shown
from receipts_exp.store.folder import find_run
from receipts_exp.store.run import read_run
from receipts_exp.tasks.poems import view
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.snippets import Snippet

PUBLISHED = {"first": (0.4139, 0.4100), "second": (0.4122, 0.4627)}
NAMES = ("opens_message", "early_in_quarter")


@pytest.mark.parametrize("run", PUBLISHED)
def test_the_published_picks_crowd_at_openings(receipts, with_data, run):
    receipts("import", with_data / "published" / run, "--name", run, "--no-text")
    means = {label: group["completed_only"] for label, group in receipts.groups(run).items()}
    for label, figures in (("full", PUBLISHED[run]), ("random", (0.0554, 0.1113))):
        assert [means[label][name] for name in NAMES] == pytest.approx(figures, abs=5e-5)
        assert [means[label][f"chance_{name}"] for name in NAMES] == pytest.approx([0.0458, 0.1001], abs=5e-5)
    assert means["last10"]["chance_opens_message"] == 58 / 1475

    groups = [
        Shown(data.group.label, data.group.facts, [row.result for row in data.scored("completed")])
        for data in read_run(find_run(run)).groups
    ]
    assert groups[0].facts["quarter_starts"] == [0, 768, 2212, 6228]
    full, last10 = view.position_findings(groups)
    assert full.startswith(
        "The picks of full crowd at openings: 41% of its Lines open a Message, against 4.6%"
    )
    assert "does not prove skimming" in last10
    (chart,) = view.position_sections(groups)
    assert [sum(row.heights) for row in chart.rows] == pytest.approx([1, 1, 1])


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 15)), min_size=1, max_size=12))
def test_chance_is_the_mean_over_every_snippet(shape):
    messages = [
        Message(n, "A", dt.date(2024, 1, 1) + dt.timedelta(day), "")
        for n, (day, _) in enumerate(sorted(shape))
    ]
    snippets = [
        Snippet(m, "") for m, (_, size) in zip(messages, sorted(shape), strict=True) for _ in range(size)
    ]
    positions, indexes = Excerpt(messages, snippets).positions, range(len(snippets))
    assert positions.share_opening == len(messages) / len(snippets)
    assert positions.share_early == pytest.approx(fmean(map(positions.early_in_quarter, indexes)))
