"""Queries of the kinds that Metabase, DBeaver, Grafana and Superset send. tests/suite/postgres starts it."""

import os
import unittest
from typing import Any

import psycopg

KEV_COLUMNS = ["cve_id", "vendor", "product", "name", "date_added", "due_date"]
ON_SEARCH_PATH = """quote_ident(table_schema) in (
    select trim(part[n]) from string_to_array(current_setting('search_path'), ',') part, generate_series(1, 9) n)"""


class Tool(unittest.TestCase):
    def setUp(self) -> None:
        server = psycopg.connect(host=os.environ["PGHOST"], port=os.environ["PGPORT"], autocommit=True)
        self.db = self.enterContext(server)

    def rows(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        return self.db.execute(sql.encode(), values or None).fetchall()


class Metabase(Tool):
    def test_a_table_is_listed_as_readable_and_not_writable(self) -> None:
        sql = """
            select c.relkind, d.description is not null, nullif(s.n_live_tup, 0),
                has_any_column_privilege(current_user, c.relname, 'select'),
                has_table_privilege(current_user, c.relname, 'delete')
            from pg_class c
            join pg_namespace n on n.oid = c.relnamespace
            left join pg_description d on d.objoid = c.oid and d.objsubid = 0 and d.classoid = 'pg_class'::regclass
            left join pg_stat_user_tables s on s.schemaname = n.nspname and s.relname = c.relname
            where n.nspname !~ %s and c.relname in (%s) and has_schema_privilege(current_user, n.nspname, 'usage')"""
        self.assertEqual(self.rows(sql, "^pg_", "kev"), [("r", True, None, True, False)])

    def test_fields_have_types_and_comments_and_no_keys(self) -> None:
        sql = """
            select c.column_name as name, format('"%s".%s', c.udt_schema, c.udt_name), k.column_name is not null,
                col_description(cast(cast(format('%I.%I', c.table_schema, c.table_name) as regclass) as oid),
                    c.ordinal_position),
                c.ordinal_position - 1 as position
            from information_schema.columns c
            left join information_schema.key_column_usage k using (table_name, column_name)
            where c.table_name = 'kev'
            union all
            select a.attname, null, false, col_description(t.oid, a.attnum), a.attnum - 1
            from pg_class t join pg_attribute a on a.attrelid = t.oid where t.relkind = 'm'
            order by position"""
        name, kind, is_key, comment, _ = self.rows(sql)[0]
        self.assertEqual((name, kind, is_key), ("cve_id", '"pg_catalog".text', False))
        self.assertTrue(comment)
        keys = "select a.attname from pg_constraint k join pg_attribute a on a.attnum = any(k.conkey)"
        self.assertEqual(self.rows(keys), [])

    def test_a_question_buckets_by_month_and_divides_exactly(self) -> None:
        table = '"public"."advisory_canonical"'
        month = f"""date_trunc('month', {table}."published_at")"""
        sql = f"""select cast({month} as date), cast(count(*) as float) / cast(3 as float) from {table}
            where {table}."is_kev" and {table}."published_at" < now() + interval '100 year' group by {month}"""
        self.assertEqual([(str(day), share) for day, share in self.rows(sql)], [("2026-03-01", 1 / 3)])


class DBeaver(Tool):
    def test_the_navigator_goes_from_the_database_to_the_columns(self) -> None:
        self.assertEqual(len(self.rows("select d.oid, d.* from pg_database d where datname = %s", "vulnlake")), 1)
        schema = self.rows("select n.oid, n.* from pg_namespace n where nspname = current_schema()")[0][0]
        tables = """select t.oid, t.*, pg_get_expr(t.relpartbound, t.oid) as bound, pg_get_partkeydef(t.oid) as key
            from pg_class t where t.relnamespace = %s and t.relname = 'kev'"""
        [(table, *_, bound, key)] = self.rows(tables, schema)
        self.assertEqual((bound, key), (None, None))
        columns = """select a.attname, a.*, pg_get_expr(f.adbin, f.adrelid, true) as fallback from pg_attribute a
            left join pg_attrdef f on f.adrelid = a.attrelid and f.adnum = a.attnum
            where a.attrelid = %s and not a.attisdropped order by a.attnum limit 6"""
        self.assertEqual([(row[0], row[-1]) for row in self.rows(columns, table)], [(n, None) for n in KEV_COLUMNS])
        for absent in ("pg_index", "pg_constraint", "pg_trigger", "pg_inherits", "pg_proc", "pg_policies"):
            self.assertEqual(self.rows(f"select x.* from pg_catalog.{absent} x"), [])


class Grafana(Tool):
    def test_the_builder_finds_the_version_tables_and_columns(self) -> None:
        self.assertEqual(self.rows("select current_setting('server_version_num')::int / 100"), [(1600,)])
        self.assertEqual(self.rows("select extversion from pg_extension where extname = 'timescaledb'"), [])
        self.assertIn(("kev",), self.rows(f"select table_name from information_schema.tables where {ON_SEARCH_PATH}"))
        columns = f"""select quote_ident(column_name) from information_schema.columns
            where table_name = (parse_ident('public.kev'))[2] and {ON_SEARCH_PATH}"""
        self.assertEqual([name for (name,) in self.rows(columns)][:6], KEV_COLUMNS)

    def test_a_panel_groups_by_time(self) -> None:
        sql = """select floor(extract(epoch from published_at) / 86400) * 86400 as "time", count(*)
            from advisory_canonical
            where is_kev and published_at between '2026-01-01T00:00:00.5Z' and '2027-01-01T00:00:00Z' group by 1"""
        self.assertEqual(self.rows(sql), [(1772323200, 1)])


class Superset(Tool):
    def test_a_time_filter_has_postgres_patterns(self) -> None:
        bound = "TO_TIMESTAMP('2026-03-01 {}', 'YYYY-MM-DD HH24:MI:SS.US')"
        sql = f"""select to_char(published_at, 'DD/MM/YYYY HH24:MI') from advisory_canonical where is_kev
            and published_at > {bound.format("15:59:59.999999")} and published_at < {bound.format("16:00:00.000001")}
            and published_at >= TO_DATE('2026-03-01', 'YYYY-MM-DD')"""
        self.assertEqual(self.rows(sql), [("01/03/2026 16:00",)])


unittest.main()
