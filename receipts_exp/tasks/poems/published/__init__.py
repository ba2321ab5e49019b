"""The file layout of the published Receipts eval, to read and to write."""

CREDIT = (
    "The Receipts eval, its trace format and its two published runs: the dataset Srini410/receipts-eval "
    "on Hugging Face, with code at sivaratrisrinivas/receipts."
)
