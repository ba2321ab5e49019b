from dataclasses import replace

import pytest

from receipts_exp.analysis.calls import missed_cache
from receipts_exp.store.folder import RunFolder
from receipts_exp.store.run import read_run
from tests.support.providers import OpenAI


def test_a_report_gives_the_share_cached_and_says_when_the_prefix_is_missed(
    receipts, paid, endpoint, tmp_path
):
    endpoint.script = OpenAI()
    words = *paid, "model=openai", "model.api_key_env=null"
    done = receipts.run(*words, "poems=3", "model.cache_marker=null")
    assert "not being served from the cache: 2 calls" in " ".join(done.out.split())
    assert receipts.group()["cached_share"] == 0

    calls = read_run(RunFolder(tmp_path / "runs/eval")).groups[0].calls
    for change in ({"input_rate": 0}, {"shared_estimate": 100}):  # a free model; a prefix too short to cache
        assert missed_cache(replace(call, reserve=replace(call.reserve, **change)) for call in calls) is None
    assert missed_cache(replace(c, reserve=replace(c.reserve, prefix=c.reserve.call)) for c in calls) is None

    receipts.run(*words, "poems=8")
    group, provider = receipts.group(), endpoint.script
    assert group["cached_share"] == pytest.approx(provider.cached_tokens / provider.prompt_tokens)
    assert group["warnings"] == []
    assert "share cached" in (tmp_path / "runs/eval/report.md").read_text()
