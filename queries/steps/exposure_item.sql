-- exposure_item: each stretch of exposure. An alert takes in the findings for the same repository, package and
-- advisory that were open with it, and the earlier clock counts. `compact` stores these rows.
-- Grain: one row per episode of an alert, or of a finding that no alert saw.
with pairs as (
    select
        *,
        bool_or(is_alert) over same as has_alert,
        min(case when is_alert then opened_at end) over same as first_alert_opened_at,
        max(case when is_alert then closed_at end) over same as last_alert_closed_at,
        min(named_struct(
            'is_alert', is_alert,
            'opened_at', opened_at,
            'finding_id', finding_id,
            'closed_at', closed_at,
            'project', project,
            'version', package_version,
            'fixed_version', fixed_version
        )) over same as oldest
    from exposure_sighting
    where status <> 'replaced'
    window same as (partition by is_open, repository_id, ecosystem, package_name, canonical_id)
),

survivors as (
    select
        *,
        is_alert and not oldest['is_alert']
            and (is_open or oldest['opened_at'] <= closed_at and oldest['closed_at'] >= opened_at) as is_both
    from pairs
    where is_alert or not has_alert
        or not is_open and (opened_at > last_alert_closed_at or closed_at < first_alert_opened_at)
)

select
    is_open,
    status,
    repository_id,
    repository_name,
    case when is_both then oldest['project'] else project end as project,
    team,
    case when is_both then 'both' when is_alert then 'alert' else 'finding' end as seen_by,
    alert_number,
    case when is_both then oldest['finding_id'] else finding_id end as finding_id,
    canonical_id,
    summary,
    ecosystem,
    package_name,
    case when is_both then oldest['version'] else package_version end as package_version,
    coalesce(fixed_version, case when is_both then oldest['fixed_version'] end) as fixed_version,
    manifest_path,
    html_url,
    severity,
    coalesce(severity, case when is_malware then 'critical' else 'unscored' end) as sla_severity,
    kev_entry.cve_id is not null and coalesce(kev_entry.date_added <= cast(closed_at as date), true) as is_kev,
    case when is_both then least(opened_at, oldest['opened_at']) else opened_at end as opened_at,
    closed_at
from survivors
left join stored.kev_entry on survivors.canonical_id = kev_entry.cve_id
