"""`receipts judge` and `receipts rate`."""

import argparse
from functools import partial

from receipts_exp.analysis.report import build_report
from receipts_exp.cli.run import again, to_go_on
from receipts_exp.cli.terminal import print_page
from receipts_exp.config.overrides import decoded
from receipts_exp.console import attend, busy
from receipts_exp.errors import InputError
from receipts_exp.experiment.planning import check_stored_calls
from receipts_exp.reports import reviews
from receipts_exp.review.judging import Prepared, ask_judge, mirror_review, prepare_choices, prepare_grades
from receipts_exp.review.rating import add_rating_files, rating_page
from receipts_exp.review.settings import JudgeSettings, judge_settings
from receipts_exp.store.run import open_run


def judge(args: argparse.Namespace) -> None:
    run = open_run(args.run, args.runs_dir)
    settings = judge_settings(run, args.overrides, args.config_dir, args.runs_dir, partial(again, args))
    ask_and_print(prepare_grades(run, settings), settings, args)


def ask_and_print(prepared: Prepared, settings: JudgeSettings, args: argparse.Namespace) -> None:
    if args.plan:
        check_stored_calls([prepared.job], prepared.run.journal.calls.values())
        return
    outcome = ask_judge(prepared, attend)
    print_page(reviews.review_page(outcome.report.run))
    with busy("Updating MLflow"):
        mirror_review(outcome.report, settings)
    if (error := outcome.error) is not None:
        if error.settings_to_go_on:
            error.args = (f"{error}\n{to_go_on(error)}: {again(args, error.settings_to_go_on)}",)
        raise error


def rate(args: argparse.Namespace) -> None:
    run = open_run(args.run, args.runs_dir)
    if args.overrides and not args.by_judge:
        raise InputError(
            f"'{args.overrides[0].partition('=')[0]}' is one word too many. Settings need --by-judge."
        )
    if args.add:
        print_page(reviews.review_page(add_rating_files(run, args.add).run))
        return
    if args.b is None:
        raise InputError("Name the two groups to rate: receipts rate RUN GROUP GROUP.")
    report = build_report(run)
    a, b = (report.find(decoded(name)).data for name in (args.a, args.b))
    if args.by_judge:
        settings = judge_settings(
            run, ["rubric=better", *args.overrides], args.config_dir, args.runs_dir, partial(again, args)
        )
        ask_and_print(prepare_choices(run, a, b, settings), settings, args)
    else:
        print(rating_page(run, a, b), end="")
