"""How many seeds the slow simulations of faults get. `RECEIPTS_TEST_SEEDS` multiplies them."""

import os


def seeds(usual):
    return range(usual * int(os.environ.get("RECEIPTS_TEST_SEEDS", "1")))
