"""SQLAlchemy's reflection, by which Superset and pandas find tables. tests/suite/postgres starts it."""

import os
import unittest

import sqlalchemy as sa


class Reflection(unittest.TestCase):
    def test_every_table_is_reflected_and_can_be_queried(self) -> None:
        engine = sa.create_engine(f"postgresql+psycopg://{os.environ['PGHOST']}:{os.environ['PGPORT']}")
        self.addCleanup(engine.dispose)
        inspector = sa.inspect(engine)
        self.assertIn("public", inspector.get_schema_names())
        self.assertTrue(inspector.has_table("kev"))
        self.assertFalse(inspector.has_table("absent"))
        self.assertEqual(inspector.get_view_names(), [])

        metadata = sa.MetaData()
        metadata.reflect(engine)
        self.assertLessEqual({"advisory_canonical", "dependabot_alert_projection"}, set(metadata.tables))
        for table in metadata.tables.values():
            self.assertTrue(table.comment, table.name)
            for column in table.columns:
                self.assertNotIsInstance(column.type, sa.types.NullType, str(column))
                self.assertTrue(column.comment, str(column))

        advisories = sa.Table("advisory_canonical", sa.MetaData(), schema="public", autoload_with=engine)
        self.assertIsInstance(advisories.c.is_kev.type, sa.Boolean)
        self.assertIsInstance(advisories.c.published_at.type, sa.TIMESTAMP)
        query = sa.select(advisories).where(advisories.c.canonical_id == "CVE-1970-0001").limit(5)
        with engine.connect() as connection:
            self.assertEqual(connection.execute(query).one().canonical_id, "CVE-1970-0001")


unittest.main()
