"""Know this program's own reports and exports by their content, whatever they have been named.

They quote questions with their right answers, so a model that read one would seem to know them all.
"""

import re

_SIGNS = {
    "a report or a card": r"Spend: \S+ \(best estimate",
    "a comparison": r"Settings that differ\s[\s\S]*\sLimits and credit\s",
    "samples that were shown": r"\. Grade: (\d+%|failed|skipped|unjudged|pending|–)",
    "calls that were shown": r" call, attempt \d+: [a-z-]+\s",
    "a report as JSON": r'"best_estimate_usd": ?\d',
    "a report as CSV": r"marks\W+attempted\W+completed\W+calls\W+cost_usd",
    "a table of samples": r"status\W[\s\S]{0,80}reason\W[\s\S]{0,80}first_attempt_success\W",
    "a table of calls": r"cost_kind\W[\s\S]{0,40}prompt_tokens\W",
    "a journal": r'"record":"reserve"',
    "a file of results": r'"group":"\w+","sample":"[^"]*","status":"',
    "a recipe": r'"exported_by": ?"',
    "a trace or a table of Poems": r'"snippets(Read|_read)": ?\d',
}
_PATTERNS = [re.compile(sign) for sign in _SIGNS.values()]


def is_own_output(text: str) -> bool:
    return any(pattern.search(text) for pattern in _PATTERNS)
