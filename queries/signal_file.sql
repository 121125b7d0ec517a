-- signal_file: every KEV catalog and EPSS file that was imported.
-- Grain: one row per file, and one for each union of several EPSS files of a day.
--   raw_hash: The SHA-256 of the file's text, in hex. NULL for a union.
--   is_current: Whether `kev` or `epss` shows this file.
select
    files.source,
    files.dated_at,
    files.fetched_at,
    files.edition,
    files.entry_count,
    encode(files.digest, 'hex') as raw_hash,
    current_files.version is not null as is_current,
    files.version,
    files.lake_commit
from versions.signal_file as files
left join stored.signal_file as current_files on files.version = current_files.version
