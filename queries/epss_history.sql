-- epss_history: every EPSS score that was imported.
-- Grain: one row per file and CVE.
-- Not published.
select cve_id, epss_score, epss_percentile, score_date, scores.lake_commit
from versions.signal_file as files
inner join versions.epss_score as scores on files.version = scores.version
where files.digest is not null
