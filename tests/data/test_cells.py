import random

import pytest

from fcgen.data.cells import parse_number, tidy


@pytest.mark.parametrize(
    ("word", "with_point", "with_comma"),
    [
        ("12", 12, 12),
        ("1.5", 1.5, None),
        ("1,5", None, 1.5),
        ("1,234", 1234, 1.234),
        ("0,234", None, 0.234),
        ("1,234.5", 1234.5, None),
        ("1.234,5", None, 1234.5),
        ("1 234,5", None, 1234.5),
        ("1'234.5", 1234.5, None),
        ("1,23,456", 123456, None),
        ("1,5E+03", None, 1500),
        ("−3.75", -3.75, None),
        ("(3.75)", -3.75, None),
        ("3.75-", -3.75, None),
        ("-$1,200.50", -1200.5, None),
        ("12,5 €", None, 12.5),
        ("45%", 0.45, 0.45),
        ("１２．５", 12.5, None),
        *((word, None, None) for word in ("", ".", "(3", "-3-", "1,2,3", "3+", "1 2")),
        *((word, None, None) for word in ("10²", "31.01.2024", "1_000", "12 kg")),
    ],
)
def test_numbers_as_people_write_them(word, with_point, with_comma):
    assert parse_number(word, ".") == with_point
    assert parse_number(word, ",") == with_comma


def test_what_python_formats_is_read_back():
    draw = random.Random(0)
    for _ in range(500):
        value = round(draw.uniform(-1, 1) * 10 ** draw.randint(0, 9), 3)
        grouped = f"{value:,}"
        assert parse_number(grouped, ".") == value
        assert parse_number(grouped.translate(str.maketrans(",.", ".,")), ",") == value


def test_unseen_differences_go():
    assert tidy(" Zoe\u0308\u00a0 B\0") == "Zoë B"
