"""The source, the table of problem codes and the manual's list agree."""

import pytest

from resolver.codes import CODES_BY_SUBJECT, MEANINGS
from tests.support.problem_codes import PAGE, rendered_page, scan
from tests.support.project import SOURCE_ROOT

REGENERATE = "run `python -m tests.support.problem_codes`"


def test_the_table_holds_exactly_the_codes_of_the_source():
    files = SOURCE_ROOT.glob("resolver/**/*.py")
    raised, compared = scan({str(file.relative_to(SOURCE_ROOT)): file.read_text(encoding="utf-8") for file in files})
    unknown = {code: place for code, place in (compared | raised).items() if code not in MEANINGS}
    assert not unknown, f"spell each code out in full, add one line for it to resolver/codes.py, and {REGENERATE}"
    unused = MEANINGS.keys() - raised.keys()
    assert not unused, f"nothing raises these: delete their lines from resolver/codes.py, and {REGENERATE}"


def test_each_code_has_one_subject():
    assert sorted(code for codes in CODES_BY_SUBJECT.values() for code in codes) == sorted(MEANINGS)


def test_the_manual_lists_the_table():
    assert PAGE.read_text(encoding="utf-8") == rendered_page(), f"edit only resolver/codes.py, and {REGENERATE}"


@pytest.mark.parametrize(
    ("source", "codes"),
    [
        ('Problem("a" if x else "b", "")', {"a", "b"}),
        ('problem._replace(code="a")', {"a"}),
        ('A = "a"\nProblem(A, "")', {"a"}),
        ('def _warn(self, at, code): Problem(code, "")\nself._warn(1, "a")', {"a"}),
        ('fault = ("a-b", "message", "hint")\nProblem(fault[0], "")', {"a-b"}),
        ('def check(what): Problem(f"a-{what}", "")\ncheck("b")', {"a-b"}),
        ("Problem(chosen(), '')", {"chosen()"}),
    ],
)
def test_the_scan_finds_a_code_however_it_is_passed(source, codes):
    raised, _ = scan({"a.py": source})
    assert raised.keys() == codes
