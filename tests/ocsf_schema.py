"""Validates the published OCSF file of the lake given against the OCSF 1.3.0 schema."""

import sys

import pyarrow.parquet  # type: ignore[import-untyped]
from jsonschema import Draft202012Validator  # type: ignore[import-untyped]
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema  # type: ignore[import-untyped]


def without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: without_nulls(member) for key, member in value.items() if member is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


schema = OcsfJsonSchemaEmbedded(get_ocsf_schema("1.3.0")).get_class_schema("vulnerability_finding")
validator = Draft202012Validator(schema)
rows = pyarrow.parquet.read_table(f"{sys.argv[1]}/published/ocsf_vulnerability_finding/data.parquet").to_pylist()
for row in rows:
    validator.validate(without_nulls(row))
assert {row["status_id"] for row in rows} == {1, 3, 4, 99}, "the lake should hold every status"
print(f"{len(rows)} valid findings")
