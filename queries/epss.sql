-- epss: the newest day of EPSS scores.
-- Grain: one row per CVE.
select cve_id, epss_score, epss_percentile, score_date
from stored.epss_score
