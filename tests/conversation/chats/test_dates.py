"""The order of day and month, and other calendars."""

import datetime as dt
from itertools import product

import pytest
from babel.dates import format_date

from receipts_exp.conversation.chats.dates import gregorian
from receipts_exp.conversation.chats.timestamps import written_date
from receipts_exp.errors import InputError


def export(dates):
    return "".join(f"{date}, 10:00 - Ada: hello\n" for date in dates.split())


@pytest.mark.parametrize(
    ("dates", "order", "first"),
    [
        ("03/04/2023 13/04/2023", None, "2023-04-03"),
        ("03/04/2023 03/14/2023", None, "2023-03-04"),
        ("01/09/2022 02/02/2022", None, "2022-01-09"),
        ("09/01/2022 02/02/2022", None, "2022-01-09"),
        ("05/05/2023 06/06/2023", None, "2023-05-05"),
        ("14/03/23 15/03/23 16/02/23", None, "2023-02-16"),
        ("22/12/31 23/01/01 23/01/15", None, "2022-12-31"),
        ("03/04/2023", "DMY", "2023-04-03"),
        ("03/04/2023", "mdy", "2023-03-04"),
        ("23/03/14", "ymd", "2023-03-14"),
        ("2023-03-04", "dmy", "2023-03-04"),
    ],
)
def test_the_order_comes_from_the_whole_file_or_the_user(read, dates, order, first):
    assert str(read(export(dates), date_order=order).messages[0].date) == first


@pytest.mark.parametrize(
    ("dates", "order", "words"),
    [
        ("03/04/2023", None, "dmy if it is 2023-04-03 or mdy if it is 2023-03-04"),
        ("03/04/2023 02/03/2023", None, "ambiguous"),
        ("23/03/14 23/03/15", None, "ymd if it is 2023-03-14"),
        ("13/04/2023 14/04/2023 04/15/2023", None, r"04/15/2023 \(line 3\)"),
        ("13/04/2023", "mdy", "not a month/day/year date"),
        ("13/04/2023", "ddmm", "dmy, mdy or ymd"),
    ],
)
def test_dates_that_leave_a_doubt_are_refused_with_the_setting(read, dates, order, words):
    with pytest.raises(InputError, match=words) as refusal:
        read(export(dates), date_order=order)
    assert "conversation.date_order" in str(refusal.value)
    assert "--date-order" in str(refusal.value)


def test_one_step_back_from_travel_does_not_hide_the_order(read):
    days = [f"{day:02}/{month:02}/2023" for month in range(1, 7) for day in (2, 9)]
    chat = read(export(" ".join([*days, "08/06/2023"])))
    assert [str(message.date) for message in chat.messages[-2:]] == ["2023-06-08", "2023-06-09"]
    assert any("sorted" in note for note in chat.notes)


def test_the_lunar_calendar_is_refused(read):
    with pytest.raises(InputError, match="not Gregorian"):
        read(export("22/08/1444"))


@pytest.mark.parametrize(
    ("written", "date"),
    [
        ((1400, 1, 1), dt.date(2021, 3, 21)),
        ((1403, 12, 30), dt.date(2025, 3, 20)),
        ((1402, 12, 30), None),
        ((2567, 2, 29), dt.date(2024, 2, 29)),
        ((2023, 2, 29), None),
    ],
)
def test_calendars(written, date):
    assert gregorian(*written) == date


@pytest.mark.parametrize(
    ("stamp", "month"),
    [
        ("mar, 13 jun 2023", 6),
        ("mar 13 ene 2023", 1),
        ("mar, 13 mar 2023", 3),
        ("mardi 13 juin 2023", 6),
        ("13. marraskuuta 2023", 11),
        ("13 de junio de 2023", 6),
        ("13-Sept-23", 9),
        ("May 13 2023 10:00 MST", 5),
        ("13 Mar 2023 10:00 (Central European Time)", 3),
    ],
)
def test_a_month_in_words_is_read_in_its_own_language(stamp, month):
    assert written_date(stamp) == (2023, month, 13)


def test_a_month_on_which_languages_disagree_is_not_guessed():
    assert written_date("13 listopada 2023") is None  # November in Poland, October in Croatia


@pytest.mark.parametrize("language", ["de", "es", "fi", "fr", "id", "it", "nl", "pt", "ro", "ru", "sv", "tr"])
def test_every_month_is_read_beside_every_weekday(language):
    for month, day, form in product(range(1, 13), range(10, 17), ("EEE, d MMM y", "full")):
        stamp = format_date(dt.date(2023, month, day), form, locale=language)
        assert written_date(stamp) in ((2023, month, day), None), stamp
        assert written_date(stamp) or form != "full", stamp
