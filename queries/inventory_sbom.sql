-- inventory_sbom: every SBOM that a project was given, and every removal.
-- Grain: one row per addition or removal.
--   raw_text: The file as text. NULL if it is not UTF-8; `raw_bytes` has it then.
select
    project,
    action,
    repository_id,
    repository_name,
    file_name,
    received_at,
    raw_hash,
    try_cast(raw_bytes as text) as raw_text,
    raw_bytes,
    lake_commit
from stored.sbom_file
