"""Config-driven, paid, long-context LLM experiments under a hard spending cap."""

from receipts_exp.api import compare, export, judge, load_run, plan, resume, run, whatif
from receipts_exp.errors import CapReached, EndpointError, InputError
from receipts_exp.moved import forward_moved_names
from receipts_exp.version import __version__

__all__ = [
    "CapReached",
    "EndpointError",
    "InputError",
    "__version__",
    "compare",
    "export",
    "judge",
    "load_run",
    "plan",
    "resume",
    "run",
    "whatif",
]

forward_moved_names()
