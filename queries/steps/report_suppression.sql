-- report_suppression: suppressed findings and dismissed alerts, with who decided, why, and until when.
-- Grain: one row per finding or alert; the 10 that expire first, or else are most severe.
with decisions as (
    select
        canonical_id,
        package_name,
        severity,
        finding.project as repository_name,
        null as html_url,
        suppressed_by as author,
        'suppressed' as reason,
        suppressed_reason as comment,
        suppressed_until as expires_at,
        opened_at as recent_at
    from finding
    inner join report_asset on finding.project = report_asset.project
    where status = 'suppressed'
    union all
    select
        coalesce(cve_id, ghsa_id) as canonical_id,
        package_name,
        severity,
        report_asset.repository_name,
        html_url,
        case when github_state = 'auto_dismissed' then 'a Dependabot rule' else dismissed_by end as author,
        replace(coalesce(dismissed_reason, github_state), '_', ' ') as reason,
        dismissed_comment as comment,
        null as expires_at,
        dismissed_at as recent_at
    from alert_state
    inner join report_asset on alert_state.repository_id = report_asset.repository_id and report_asset.project is null
    where lifecycle = 'dismissed'
)

select
    canonical_id,
    package_name,
    coalesce(band, 'unrated') as severity,
    repository_name,
    html_url,
    author,
    reason,
    comment,
    cast(expires_at - interval '1 microsecond' as date) as last_day,
    count(*) over () as total_count
from decisions
left join report_severity on decisions.severity = report_severity.severity
order by expires_at, band_rank, recent_at desc nulls last, repository_name, canonical_id
limit 10
