-- alert_state_fold: each alert's last step, its totals, and the fields of its winning snapshot.
-- Grain: one row per alert that has to be folded.
with totals as (
    select
        repository_id,
        alert_number,
        log_order = max(log_order) over whole as is_last,
        lifecycle,
        known_lifecycle,
        missing_reason,
        case when missing_reason is not null then absent_at end as missing_since,
        snapshot,
        min(case when not is_late then observed_at end) over whole as first_observed_at,
        max(case when not is_late then observed_at end) over whole as last_observed_at,
        max(named_struct(
            'is_named', not is_late and repository_name is not null,
            'observed_at', observed_at,
            'log_order', log_order,
            'name', repository_name
        )) over whole as last_named,
        -- If observations disagree, the answer that keeps an alert out of a public tracker wins.
        bool_or(is_private) over whole as is_private,
        min(case when lifecycle = 'withdrawn' and lifecycle_before is distinct from 'withdrawn' then observed_at end)
            over whole as withdrawn_observed_at,
        min(case when lifecycle = 'withdrawn' and lifecycle_before <> 'withdrawn' then lifecycle_before end)
            over whole as previous_lifecycle,
        bool_or(kind = 'api_410') over whole as has_api_410,
        bool_or(kind = 'webhook' and effect = 'withdrawal') over whole as has_withdrawn_webhook,
        min(named_struct('is_other', kind <> 'webhook' or effect <> 'withdrawal', 'log_order', log_order, 'version', version))
            over whole as first_notice,
        count(case when is_late and kind = 'api_200' then 1 end) over whole as late_snapshot_count,
        count(case when is_reopening then 1 end) over whole as episode,
        max(case when is_reopening then happened_at end) over whole as reopened_at
    from alert_step
    window whole as (partition by repository_id, alert_number)
),

alerts as (
    select
        * exclude (last_named, first_notice),
        case when last_named['is_named'] then last_named['name'] end as repository_name,
        case when not first_notice['is_other'] then first_notice['version'] end as notice
    from totals
    where is_last
)

-- The `withdrawn` webhook has few fields: it fills gaps and blanks nothing.
select
    alerts.repository_id,
    alerts.alert_number,
    alerts.repository_name,
    alerts.lifecycle,
    alerts.known_lifecycle,
    alerts.previous_lifecycle,
    alerts.missing_reason,
    alerts.missing_since,
    alerts.first_observed_at,
    alerts.last_observed_at,
    alerts.withdrawn_observed_at,
    alerts.has_api_410,
    alerts.has_withdrawn_webhook,
    alerts.late_snapshot_count,
    alerts.episode,
    alerts.reopened_at,
    snapshot.body_digest as snapshot_digest,
    snapshot.github_state,
    alerts.is_private,
    coalesce(snapshot.created_at, notice.created_at) as created_at,
    snapshot.updated_at,
    snapshot.fixed_at,
    snapshot.dismissed_at,
    notice.withdrawn_at,
    snapshot.dismissed_by,
    snapshot.dismissed_reason,
    snapshot.dismissed_comment,
    snapshot.assignees,
    snapshot.severity,
    coalesce(snapshot.ghsa_id, notice.ghsa_id) as ghsa_id,
    coalesce(snapshot.cve_id, notice.cve_id) as cve_id,
    snapshot.summary,
    coalesce(snapshot.ecosystem, notice.ecosystem) as ecosystem,
    coalesce(snapshot.package_name, notice.package_name) as package_name,
    coalesce(snapshot.manifest_path, notice.manifest_path) as manifest_path,
    coalesce(snapshot.scope, notice.scope) as scope,
    coalesce(snapshot.relationship, notice.relationship) as relationship,
    snapshot.fixed_version,
    coalesce(snapshot.html_url, notice.html_url) as html_url,
    coalesce(snapshot.github_alert_id, notice.github_alert_id) as github_alert_id,
    coalesce(snapshot.github_node_id, notice.github_node_id) as github_node_id
from alerts
left join (select * from alert_body where effect = 'withdrawal') as notice on alerts.notice = notice.version
-- The widest join comes last, since each join holds the rows of those before it.
left join alert_body as snapshot on alerts.snapshot = snapshot.version
