"""The second published run again, at the defaults, with its recorded call times and waits scaled down.

Each call gets the outcome and the token counts that it had. Start-up is the same command with an endpoint
that takes no time and with no waits, so it includes the reports and MLflow.
"""

from itertools import takewhile
from statistics import fmean

import pandas as pd
import yaml

from benchmarks.cached_price import forecast
from benchmarks.endpoint import serve
from benchmarks.measure import ROOT, Cost, overall, require, scratch
from benchmarks.product import RUN, fetch_gallery, require_mirrored, run_experiment
from benchmarks.script import WHOLE_GALLERY_BYTES, Reply, Script, Tally, call_name
from benchmarks.tables import Findings, Table, Target
from receipts_exp import load_run
from receipts_exp.reports.frames import RunFrames

ROUNDS = 1
SCALE = 0.1
PUBLISHED = ROOT / "runs" / "published-second"
_IDENTITY = ["label", "sample", "attempt", "outcome"]


def run(rounds: int) -> Findings:
    require(PUBLISHED.is_dir(), f"{PUBLISHED} is missing, and with it the recorded call times.")
    fetch_gallery()
    published = load_run(PUBLISHED)
    waits = yaml.safe_load((ROOT / "conf" / "config.yaml").read_bytes())["retry"]["waits"]
    slowest = max(
        _chain(list(calls.seconds), waits) for _, calls in published.calls.groupby(["label", "sample"])
    )

    taken = [[_replay(published, waits, scale) for scale in (0, SCALE)] for _ in range(rounds)]
    start_up, whole = (overall([each[place][0] for each in taken]).wall for place in (0, 1))
    tallies = [each[1][1] for each in taken]
    yield Table(
        f"{len(published.calls)} calls, at {SCALE:g} of their recorded times",
        ("time", "s"),
        [
            ("the recorded calls, one after another, not scaled", float(published.calls.seconds.sum())),
            ("the slowest Poem's attempts and waits, not scaled", slowest),
            ("the same, scaled", slowest * SCALE),
            ("the replay, from first request to last reply", fmean(each.busy_seconds for each in tallies)),
            ("the replay, whole command", whole),
            ("start-up", start_up),
        ],
    )
    ratio = (whole - start_up) / (slowest * SCALE)
    yield Target("replay less start-up, over the slowest Poem's chain", ratio, "at most", 1.25)
    yield from _shared_prefix(tallies[0])
    yield forecast(PUBLISHED)


def _chain(attempts: list[float], waits: list[float]) -> float:
    return sum(attempts) + sum(waits[min(retry, len(waits) - 1)] for retry in range(len(attempts) - 1))


def _replay(published: RunFrames, waits: list[float], scale: float) -> tuple[Cost, Tally]:
    recorded = {
        call_name(call["label"] == "full", call["sample"], call["attempt"]): _reply(call, scale)
        for _, call in published.calls.iterrows()
    }
    settings = "experiment=eval", f"retry.waits=[{','.join(f'{wait * scale:g}' for wait in waits)}]"
    completed = int((published.samples.status == "completed").sum())
    with scratch() as folder, serve(Script(recorded=recorded)) as endpoint:
        cost = run_experiment(settings, folder, endpoint, completed)
        require_mirrored(folder, groups=published.samples.group.nunique())
        same = _outcomes(load_run(folder / RUN)) == _outcomes(published)
        require(same, "The replay's calls did not end as the recorded ones did.")
        return cost, endpoint.finish(len(recorded))


def _reply(call: "pd.Series", scale: float) -> Reply:
    completion = call["budget"] if call["outcome"] == "truncated" else call["completion_tokens"]
    return Reply(
        outcome=call["outcome"],
        seconds=call["seconds"] * scale,
        prompt_tokens=int(call["prompt_tokens"]) if pd.notna(call["prompt_tokens"]) else None,
        completion_tokens=int(completion) if pd.notna(completion) else None,
    )


def _outcomes(frames: RunFrames) -> list[list[object]]:
    return sorted(frames.calls[_IDENTITY].to_numpy().tolist())


def _shared_prefix(tally: Tally) -> Findings:
    sent = (question.prompt.encode() for question in tally.asked)
    prompts = [prompt for prompt in sent if len(prompt) > WHOLE_GALLERY_BYTES]
    require(len(prompts) > 1, "The endpoint did not get two different full prompts to compare.")
    shared = sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*prompts, strict=False)))
    longest = max(map(len, prompts))
    columns = "distinct prompts", "longest, bytes", "shared prefix, bytes"
    yield Table("The full prompts that the endpoint got", columns, [(len(prompts), longest, shared)])
    yield Target("share of a full prompt's bytes that its group shares", shared / longest, "at least", 0.99)
