import json
import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from receipts_exp.llm.faults import from_status
from receipts_exp.price import Price, Usage

TIERED = Price(
    input=0.1,
    output=0.5,
    cached=0.01,
    cache_write_factor=1.25,
    long_after=272_000,
    long_input_factor=2,
    long_output_factor=1.5,
)


@pytest.mark.parametrize(
    ("status", "error", "kind", "free"),
    [
        *((status, "no", "refused", True) for status in (301, 400, 401, 402, 403, 404, 413, 422)),
        (429, "slow", "rate-limited", True),
        (429, {"type": "insufficient_quota"}, "refused", True),
        (402, {"metadata": {"reason": "in_flight_budget_exhausted"}}, "rate-limited", True),
        (403, {"message": "flagged", "metadata": {"flagged_input": "x"}}, "refused", True),
        (408, "late", "http", True),
        (503, "busy", "http", True),
        (529, {"type": "overloaded_error"}, "http", True),
        *((status, "oops", "http", False) for status in (500, 502, 524, 529)),
    ],
)
def test_statuses(status, error, kind, free):
    fault = from_status(status, {}, json.dumps({"error": error}).encode())
    assert (fault.kind, fault.free) == (kind, free)


def test_a_gateway_page_is_quoted_as_text():
    assert from_status(502, {}, b"<html><h1>Bad\ngateway</h1></html>").message == "HTTP 502: Bad gateway"


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after-ms": "250", "retry-after": "9"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "nan"}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert from_status(429, headers, b"").retry_after == seconds


def test_retry_after_as_a_date():
    date = formatdate(time.time() + 1000, usegmt=True)
    assert 900 < from_status(429, {"retry-after": date}, b"").retry_after <= 1000


def test_cached_written_and_long_prompts_have_their_own_prices():
    assert TIERED.of(Usage(100_000, 1000, cached=60_000, written=30_000)) == pytest.approx(0.00585)
    assert TIERED.of(Usage(300_000, 1000)) == pytest.approx(0.06075)


@given(
    st.integers(1, 400_000),
    st.integers(0, 9999),
    st.integers(0, 400_000),
    st.integers(0, 400_000),
    st.integers(0, 10**5),
)
def test_nothing_within_the_bounds_costs_more_than_the_worst_case(prompt, completion, cached, written, spare):
    usage = Usage(prompt, completion, cached=cached, written=written)
    assert TIERED.of(usage) <= TIERED.worst(prompt + spare, completion) + 1e-15
