-- exposure_episode: each stretch of exposure with its due date. An alert takes in the findings for the same
-- repository, package and advisory that were open with it, and the earlier clock counts.
-- Grain: one row per episode of an alert, or of a finding that no alert saw.
--   repository_id: GitHub's id of the repository. NULL for a project that is tied to none.
--   repository_name: The repository as `owner/name`, as last observed.
--   project: The project of the finding.
--   team: The team that owns it now, by the owners sheet; else `unowned`.
--   seen_by: `alert`, `finding` or `both`.
--   alert_number: The alert's number in its repository.
--   finding_id: The finding; where an alert took in several, the oldest.
--   canonical_id: The advisory. If the lake holds none for an alert, the alert's CVE id, else its GHSA id.
--   summary: The advisory's title.
--   ecosystem: The OSV name of the ecosystem, such as `PyPI`.
--   package_name: The package's name, normalised as its registry compares names.
--   version: The package's version, which only a finding knows.
--   fixed_version: The version that fixes it.
--   manifest_path: The manifest that the alert is about.
--   html_url: The alert's page on GitHub.
--   severity: The alert's, else the advisory's: `critical`, `high`, `medium`, `low` or `none`. NULL if it is unscored.
--   is_kev: Whether it is in CISA's KEV catalog; for what has closed, whether it had been added by then.
--   opened_at: When its clock started: GitHub's `created_at`, a finding's first sighting, or a reopening.
--   closed_at: When it was fixed, dismissed or suppressed.
--   sla_days: The days to fix it, by its severity and by KEV.
--   due_at: `opened_at` plus `sla_days`.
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
),

episodes as (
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
        case when is_both then oldest['version'] else package_version end as version,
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
),

allowances as (
    select
        episodes.* exclude (sla_severity),
        least(
            case sla_severity
                when 'critical' then critical
                when 'high' then high
                when 'medium' then medium
                when 'unscored' then unscored
                else low
            end,
            case when is_kev then kev end
        ) as sla_days
    from sla
    cross join episodes
)

select *, opened_at + arrow_cast(sla_days * 86400000000, 'Duration(Microsecond)') as due_at
from allowances
