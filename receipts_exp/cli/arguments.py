"""The command line's grammar."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from receipts_exp.config.presets import presets
from receipts_exp.version import __version__

_EXITS = (
    "exit codes: 0 done, 2 bad input, 3 stopped by the cap, 4 the endpoint cannot be used,\n"
    "  5 worse (compare --fail-if-worse), 130 interrupted"
)
_RUN = "a run's name or its folder"


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser, commands = _parsers()
    if not argv or argv[0] not in commands:
        parser.parse_args(argv or ["--help"])
    own, rest = commands[argv[0]], list(argv[1:])
    if argv[0] not in ("run", "plan", "import"):  # the others take these keys as flags, or as KEY=VALUE
        flags = (
            ("runs_dir=", "--runs-dir="),
            ("tracking.uri=", "--tracking-uri="),
            ("monthly_cap=", "--monthly-cap="),
        )
        for key, flag in flags[:1] if argv[0] in ("judge", "rate", "resume") else flags:
            rest = [flag + word.removeprefix(key) if word.startswith(key) else word for word in rest]
    args = own.parse_intermixed_args(rest)
    args.typed = list(argv)
    return args


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    listed = "\n".join(f"  {name:<21}{line}" for name, line in presets().items())
    epilog = f"presets, for experiment=NAME:\n{listed}\n\n{_EXITS}"
    parser = argparse.ArgumentParser(
        "receipts",
        description=(
            "Paid, long-context LLM experiments under a hard cap. Start with: receipts run experiment=demo"
        ),
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"receipts-exp {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, handler: str, about: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=about, description=about, formatter_class=parser.formatter_class)
        own.set_defaults(handler=handler)
        return own

    def on_runs(name: str, handler: str, about: str) -> argparse.ArgumentParser:
        own = command(name, handler, about)
        own.add_argument(
            "--runs-dir", type=Path, metavar="DIR", help="where runs are found by name (default: runs)"
        )
        own.add_argument("--config-dir", metavar="DIR", help="the folder of your own config files and code")
        return own

    run = command("run", "run:run", "run an experiment; the same command resumes it")
    plan = command("plan", "run:plan", "forecast tokens and dollars; calls no model")
    plan.add_argument("--prompt", action="store_true", help="print the first prompt instead")
    for own in (run, plan):
        own.add_argument("--format", choices=("text", "json"), default="text")
        own.epilog = epilog
        _hydra_flags(own)

    resume = on_runs("resume", "run:resume", "go on with a run's stored groups, or extend them")
    add = resume.add_argument
    add("run", metavar="RUN", help=_RUN)
    add("overrides", metavar="KEY=VALUE", nargs="*", help="such as poems=30 or cap=12")
    add("--plan", action="store_true", help="only say what it would cost")
    add("--format", choices=("text", "json"), default="text")
    add("-m", "--multirun", action="store_true", help="sweep over values given with commas")
    add("--config-path", metavar="DIR", help="a whole config folder, in place of the package's")
    add("--config-name", metavar="NAME", default="config", help="the main file in it")

    report = on_runs("report", "reports:report", "one run's findings and tables")
    report.add_argument("run", metavar="RUN", help=_RUN)
    report.add_argument("--baseline", metavar="GROUP", help="compare every other group with this one")
    compare = on_runs("compare", "reports:compare", "runs side by side")
    compare.add_argument("runs", metavar="RUN", nargs="+", help=f"{_RUN}, or RUN:GROUP; the baseline first")
    compare.add_argument("--metric", metavar="NAME", help="the question (default: that of the runs)")
    compare.add_argument("--fail-if-worse", action="store_true", help="exit 5 if a later run is really worse")
    for own in (report, compare):
        own.add_argument(
            "--format", choices=("md", "json", "csv", "html"), help="default: md, styled on a terminal"
        )

    whatif = on_runs("whatif", "reports:whatif", "the stored calls under a smaller budget or other prices")
    whatif.add_argument("run", metavar="RUN", help=_RUN)
    whatif.add_argument(
        "overrides", metavar="KEY=VALUE", nargs="*", help="model.budget, retry.times, model.price.*"
    )
    whatif.add_argument("--format", choices=("text", "json"), default="text")
    whatif.add_argument("-m", "--multirun", action="store_true", help=argparse.SUPPRESS)

    show = on_runs("show", "reports:show", "Poems with their receipts, or probes with their grades")
    show.add_argument("run", metavar="RUN", help=_RUN)
    show.add_argument("group", metavar="GROUP", nargs="?", help="as a report names it, or its id")
    show.add_argument("index", metavar="INDEX", nargs="?", help="a sample's id, or its place from 0")
    show.add_argument("--calls", action="store_true", help="each call's reasoning and raw reply")
    show.add_argument(
        "--outcome",
        metavar="NAME",
        help="only samples that are failed or have this grade, or calls that ended so, such as truncated",
    )

    reconcile = on_runs("reconcile", "folders:reconcile", "replace a run's estimates by the provider's total")
    reconcile.add_argument("run", metavar="RUN", help=_RUN)
    reconcile.add_argument(
        "--billed", metavar="DOLLARS", type=float, required=True, help="for all of the run's calls so far"
    )
    reconcile.add_argument("--reason", metavar="TEXT", default="", help="why it is under the reported usage")

    judge = on_runs("judge", "review:judge", "have a model grade a run's Notes, or apply your own rubric")
    rate = on_runs("rate", "review:rate", "print a page on which people choose blindly between two groups")
    for own in (judge, rate):
        own.add_argument("run", metavar="RUN", help=_RUN)
        own.add_argument("--plan", action="store_true", help="only say what the judge would cost")
    for name in "ab":
        rate.add_argument(name, metavar="GROUP", nargs="?", help="as a report names it, or its id")
    instead = rate.add_mutually_exclusive_group().add_argument
    instead("--add", metavar="FILE", type=Path, action="append", help="read back a file that a rater saved")
    instead("--by-judge", action="store_true", help="ask a model instead, about each pair in both orders")
    for own in (judge, rate):
        own.add_argument("overrides", metavar="KEY=VALUE", nargs="*", help="judge.*, rubric, cap, tracking.*")

    imports = command("import", "folders:import_run", "make a run from an export, or from published traces")
    imports.add_argument("folder", metavar="FOLDER", type=Path)
    imports.add_argument("--name", required=True)
    imports.add_argument("--runs-dir", metavar="DIR")
    imports.add_argument("--config-dir", metavar="DIR", help="your own config files")
    imports.add_argument(
        "overrides", metavar="KEY=VALUE", nargs="*", help="the settings that the traces were made with"
    )
    export = on_runs("export", "folders:export_run", "write a run out, with its card and its recipe")
    export.add_argument("run", metavar="RUN", help=_RUN)
    export.add_argument("folder", metavar="FOLDER", type=Path)
    export.add_argument(
        "--against",
        metavar="RUN",
        action="append",
        help="an earlier run, for the card to compare this with; repeatable",
    )
    for own in (imports, export):
        own.add_argument("--no-text", action="store_true", help="keep only figures, IDs, dates and Senders")

    read = command("read", "read:read", "what a chat export holds")
    read.add_argument("file", metavar="FILE", type=Path)
    read.add_argument(
        "--format", choices=("text", "json"), default="text", help="json: every Message, not redacted"
    )
    read.add_argument("--date-order", metavar="ORDER", help="dmy, mdy or ymd, where the file cannot tell")
    read.add_argument("--encoding", metavar="NAME", help="such as cp1250 (default: found from the file)")
    read.add_argument("--chat", metavar="NAME", help="which chat of a whole account's export")
    read.add_argument(
        "--skip",
        metavar="PATTERN",
        action="append",
        default=[],
        help="leave out Messages whose whole text matches; * is any text (repeatable)",
    )

    ls = on_runs("ls", "folders:ls", "every run, its state and its cost")
    ls.add_argument("--format", choices=("text", "json"), default="text")
    ls.add_argument("--monthly-cap", metavar="DOLLARS", help="default: $RECEIPTS_MONTHLY_CAP")
    drop = on_runs("drop", "folders:drop", "hide a group; its spend and its replies stay")
    drop.add_argument("run", metavar="RUN", help=_RUN)
    drop.add_argument("group", metavar="GROUP", help="as a report names it, or its id")

    sync = on_runs("sync", "folders:sync", "bring MLflow up to date, with the HTML page")
    sync.add_argument("run", metavar="RUN", nargs="?", help=f"{_RUN} (default: every run)")
    sync.add_argument(
        "--all", action="store_true", help="trace every sample, not only tracking.traces of them"
    )
    ui = on_runs("ui", "folders:ui", "bring MLflow up to date, and serve its UI on loopback")
    ui.add_argument("--port", type=int, default=5000)
    for own in (sync, ui):
        own.add_argument(
            "--tracking-uri", metavar="URI", help="default: $MLFLOW_TRACKING_URI, else SQLite by the runs"
        )
    return parser, commands.choices


def _hydra_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("overrides", metavar="KEY=VALUE", nargs="*", help="settings; `--cfg job` lists them all")
    add("-m", "--multirun", action="store_true", help="sweep over values given with commas")
    add("-r", "--run", action="store_true", help=argparse.SUPPRESS)
    add("-cd", "--config-dir", metavar="DIR", help="your own presets, models, conditions and memories")
    add("-cp", "--config-path", metavar="DIR", help="a whole config folder, in place of the package's")
    add("-cn", "--config-name", metavar="NAME", default="config", help="the main file in it")
    add("-c", "--cfg", choices=("job", "hydra", "all"), help="print the settings instead")
    add("--resolve", action="store_true", help="with --cfg: fill in interpolations")
    add("-p", "--package", metavar="KEY", help="with --cfg: only this part")
    infos = "all", "config", "defaults", "defaults-tree", "plugins", "searchpath"
    add(
        "-i",
        "--info",
        nargs="?",
        const="all",
        choices=infos,
        metavar="WHAT",
        help="print what Hydra knows instead",
    )
    add("--hydra-help", action="store_true", help="print Hydra's own help instead")
