import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditkit.evaluation.tokens import erased, spans, tokens


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Große STRASSE, src_7!", ("grosse", "strasse", ",", "src_7", "!")),
        ("हिन्दी भाषा", ("हिन्दी", "भाषा")),
        ("مَرْحَبًا بك", ("مَرْحَبًا", "بك")),
        ("新华社GDP电", ("新", "华", "社", "gdp", "电")),
        ("ที่ดี", ("ที่", "ดี")),
        ("cafe\u0301 \uff21", ("café", "a")),
        (" \n", ()),
    ],
)
def test_tokens_of_any_script(text, expected):
    assert tokens(text) == expected


def test_erasing_takes_whole_words_and_leaves_the_rest_as_written():
    assert erased([("cat",)], "The Cat scatters,  CAT too") == "The scatters, too"
    assert erased([("a", "b"), ("b", "c")], "x a b c y") == "x y"
    assert erased([("cat",)], " no  match ") == " no  match "


def test_erasing_adds_no_space_where_there_was_none():
    assert erased([tokens("新华社")], "据新华社报道社会") == "据报道社会"


@given(st.text())
def test_every_token_is_found_where_it_is_spelt(text):
    for token in tokens(text):
        assert {tokens(text[a:b]) for a, b in spans((token,), text)} == {(token,)}
