-- epss_union: the scores of several EPSS files of one day. For a CVE in two, the later file wins.
-- Grain: one row per CVE.
with ranked_scores as (
    select
        cve_id,
        epss_score,
        epss_percentile,
        score_date,
        row_number() over (partition by cve_id order by lake_commit desc, scores.version desc) as place
    from epss_part
    inner join versions.epss_score as scores on epss_part.version = scores.version
)

select cve_id, epss_score, epss_percentile, score_date
from ranked_scores
where place = 1
