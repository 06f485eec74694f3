import pytest

from lineage_app.tracing import redact


@pytest.mark.parametrize(
    ("sql", "redacted"),
    [
        ("SELECT 'a', \"b\",\n  b'c', R'\\d', rb'''e'f'''", "SELECT ?, ?,\n  ?, ?, ?"),
        ("x IN (1, -2.5, .5, 1e-9, 0xFF, 3., 1.e3)", "x IN (?, -?, ?, ?, ?, ?, ?)"),
        ("a = 'it\\'s' AND b = ''", "a = ? AND b = ?"),
        ("a = '''one\ntwo''' AND b", "a = ?\n AND b"),
        ("a -- it's 1\n# 'two'\nb/* 3 */c/* 4\n */d", "a \n\nb c\nd"),
        ("'-- a', '/*', b, '*/'", "?, ?, b, ?"),
        ("col1, t2.c3, `it's 4`, @p5", "col1, t2.c3, `it's 4`, @p5"),
        ("FROM shop-4711.eu.2026_orders, d.t$20260301", "FROM shop-4711.eu.2026_orders, d.t$20260301"),
        ("salary-5000-t.bonus", "salary-?-t.bonus"),
        ("DATE'2026-01-01', JSON\"{}\"", "DATE?, JSON?"),
        ("a = 'one',\nb = 'open\nsecret", "a = ?,\nb = ?"),
        ("it's, 'secret'", "it?"),
        ("`a, 'secret', `b`", "?"),
        ("a = '''open 'secret'", "a = ?"),
        ("a = $$it's$$ AND b = $x$ $$ $x$ // secret", "a = ? AND b = ? "),
        ("a /* open 'secret'", "a  "),
    ],
)
def test_redact(sql, redacted):
    assert redact(sql) == redacted
