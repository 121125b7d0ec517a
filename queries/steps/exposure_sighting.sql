-- exposure_sighting: the episodes of alerts and findings in one shape, each with its team and advisory.
-- What is still open in an archived repository is left out.
-- Grain: one row per episode.
with alerts as (
    select
        alert_episode.*,
        coalesce(canonical.canonical_id, ghsa_advisory.canonical_id, cve_id, ghsa_id) as canonical_id
    from alert_episode
    left join stored.canonical on alert_episode.cve_id = canonical.canonical_id
    left join ghsa_advisory on alert_episode.ghsa_id = ghsa_advisory.source_id
),

episodes as (
    select
        is_open, status, opened_at, opened_at as counted_from, closed_at,
        repository_id, alert_number, cast(null as varchar) as project, cast(null as varchar) as finding_id,
        canonical_id, summary, severity, false as is_malware,
        normal_ecosystem(ecosystem) as ecosystem, normal_package_name(ecosystem, package_name) as package_name,
        cast(null as varchar) as package_version, fixed_version, manifest_path, html_url
    from alerts
    union all
    select
        is_open, finding_episode.status, opened_at, counted_from, closed_at,
        null as repository_id, null as alert_number, project, finding_id,
        finding_episode.canonical_id, summary, severity, is_malware,
        ecosystem, package_name,
        package_version, fixed_version, null as manifest_path, null as html_url
    from finding_episode
    left join stored.canonical on finding_episode.canonical_id = canonical.canonical_id
)

select
    episodes.* exclude (repository_id),
    asset_team.repository_id,
    asset_team.repository_name,
    asset_team.team,
    episodes.alert_number is not null as is_alert
from episodes
inner join asset_team
    on coalesce(episodes.repository_id, 0) = case when asset_team.project is null then asset_team.repository_id else 0 end
    and coalesce(episodes.project, '') = coalesce(asset_team.project, '')
where case when asset_team.is_archived then not episodes.is_open else true end
