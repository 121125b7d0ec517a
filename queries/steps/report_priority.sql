-- report_priority: the upgrades to make first, each with the place where it is due soonest.
-- Below 10%, EPSS scores are too close together to outrank a severity.
-- Grain: one row per advisory and package; the first 10.
with places as (
    select
        *,
        count(*) over upgrade - 1 as other_count,
        min(band_rank) over upgrade as worst_rank,
        row_number() over (
            partition by canonical_id, ecosystem, package_name order by days_left, repository_name, html_url
        ) as place_rank
    from report_exposure
    window upgrade as (partition by canonical_id, ecosystem, package_name)
)

select
    places.canonical_id,
    coalesce(places.summary, canonical.summary) as summary,
    package_name,
    fixed_version,
    coalesce(band, 'unrated') as severity,
    places.is_kev,
    coalesce(canonical.is_malware, false) as is_malware,
    epss_score,
    days_left,
    repository_name,
    html_url,
    team,
    other_count,
    count(*) over () as total_count
from places
left join stored.canonical on places.canonical_id = canonical.canonical_id
left join report_severity on worst_rank = report_severity.band_rank and band = report_severity.severity
where place_rank = 1
order by
    places.is_kev or coalesce(canonical.is_malware, false) desc,
    case when epss_score >= 0.1 then epss_score else 0 end desc,
    worst_rank,
    days_left,
    places.canonical_id,
    package_name
limit 10
