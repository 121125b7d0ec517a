"""psycopg against `serve --postgres` on the sample lake. tests/suite/postgres starts it."""

import json
import os
import subprocess
import threading
import unittest
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import psycopg
from psycopg import errors

# Named outright, so that libpq never falls back to a default server.
SERVER = f"host={os.environ['PGHOST']} port={os.environ['PGPORT']}"
COUNT = "select count(*) from advisory_canonical where canonical_id like %s"


def commit_advisory(name: str) -> None:
    Path("new.json").write_text(json.dumps({"id": name, "modified": "1970-02-01T00:00:00Z", "affected": []}))
    subprocess.run([os.environ["VULNLAKE"], "import", "new.json"], check=True, capture_output=True)


class Psycopg(unittest.TestCase):
    def setUp(self) -> None:
        self.db = self.enterContext(psycopg.connect(SERVER))

    def test_a_prepared_statement_sees_each_new_commit(self) -> None:
        for number in range(3):
            self.assertEqual(self.db.execute(COUNT, ["GO-1971-%"], prepare=True).fetchone(), (number,))
            commit_advisory(f"GO-1971-{number}")

    def test_repeatable_read_keeps_to_one_commit(self) -> None:
        self.db.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        self.assertEqual(self.db.execute(COUNT, ["GO-1972-%"]).fetchone(), (0,))
        commit_advisory("GO-1972-1")
        self.assertEqual(self.db.execute(COUNT, ["GO-1972-%"]).fetchone(), (0,))
        self.db.rollback()
        self.assertEqual(self.db.execute(COUNT, ["GO-1972-%"]).fetchone(), (1,))

    def test_values_come_back_as_they_went(self) -> None:
        time = datetime(2024, 2, 29, 1, 2, 3, 456789, UTC)
        values = [None, True, -7, 2**40, 1.5, "it's; é", b"\x00\xff", date(2024, 2, 29), time, [1, 2]]
        for binary in (False, True):
            for value in values:
                with self.subTest(value=value, binary=binary):
                    query = "select %b" if binary else "select %t"
                    self.assertEqual(self.db.execute(query, [value], binary=binary).fetchone(), (value,))

    def test_arrays_keep_their_quotes_and_nulls(self) -> None:
        for texts in (["a,b", 'q"\\', "NULL", "", " {x}", None], []):
            self.assertEqual(self.db.execute("select %s::text[]", [texts]).fetchone(), (texts,))
        self.assertEqual(self.db.execute("select 'b' = any('{a, b}'), '{1,2}'::int[]").fetchone(), (True, [1, 2]))

    def test_results_have_postgres_types(self) -> None:
        query = """select row_number() over (), ['a,b', 'q"\\', 'NULL', '', null], named_struct('a', [1]),
            '{"a": [1]}' -> 'a', cast(null as interval), interval '2 days', cast(1.25 as decimal(5, 2))"""
        texts = ["a,b", 'q"\\', "NULL", "", None]
        expected = (1, texts, '{"a":[1]}', "[1]", None, timedelta(days=2), Decimal("1.25"))
        for binary in (False, True):
            with self.subTest(binary=binary):
                self.assertEqual(self.db.execute(query, binary=binary).fetchone(), expected)

    def test_parameters_filter_and_limit(self) -> None:
        rows = self.db.execute(
            "select canonical_id from advisory_canonical where canonical_id = any(%s)"
            " and published_at < %s and published_at < %s and length(canonical_id) > %s limit %s",
            [["CVE-1970-0001", "a,b"], datetime.now(UTC), "2100-01-01", 1.5, 5],
            prepare=True,
        )
        self.assertEqual(rows.fetchall(), [("CVE-1970-0001",)])

    def test_a_cursor_is_read_in_parts(self) -> None:
        with self.db.cursor(name="numbers") as cursor:
            cursor.execute("select value from generate_series(1, 20000) where value > %s order by 1", [5])
            self.assertEqual(cursor.fetchmany(2), [(6,), (7,)])
            self.assertEqual(len(cursor.fetchall()), 19993)

    def test_the_connection_outlives_errors_and_a_cancel(self) -> None:
        self.assertRaises(errors.SyntaxError, self.db.execute, "selec %s", [1])
        self.assertRaises(errors.ReadOnlySqlTransaction, self.db.execute, "select %s as a into t", [1])
        self.assertRaises(errors.DataError, self.db.execute, "select 1 / %s", [0])
        threading.Timer(1, self.db.cancel_safe).start()
        with self.assertRaisesRegex(errors.QueryCanceled, "user request"):
            self.db.execute("select sum(value %% %s) from generate_series(1, 1000000000000000)", [7])
        self.assertEqual(self.db.execute("select 1").fetchone(), (1,))

    def test_settings_stay_with_their_connection(self) -> None:
        self.db.execute("set statement_timeout = '5s'")
        self.assertEqual(self.db.execute("show statement_timeout").fetchone(), ("5s",))
        with psycopg.connect(SERVER) as other:
            self.assertEqual(other.execute("show statement_timeout").fetchone(), ("0",))


unittest.main()
