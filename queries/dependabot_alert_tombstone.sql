-- dependabot_alert_tombstone: the alerts that GitHub withdrew, with what was last known of each. None ever comes back.
-- Grain: one row per withdrawn alert.
--   terminal_reason: Always `source_advisory_or_range_withdrawn`.
--   observed_via: How the withdrawal was seen: `api_410`, `webhook_withdrawn` or both.
--   last_full_snapshot_ref: The `payload_sha256` of its last full snapshot in `alert_observation`.
--   ticket_id: The ticket that tracked it; with two trackers both, with a comma between.
select
    alert_state.repository_id,
    alert_state.alert_number,
    repository_name,
    'source_advisory_or_range_withdrawn' as terminal_reason,
    string_to_array(
        concat_ws(',', case when has_api_410 then 'api_410' end, case when has_withdrawn_webhook then 'webhook_withdrawn' end),
        ','
    ) as observed_via,
    withdrawn_observed_at,
    withdrawn_at,
    previous_lifecycle,
    encode(snapshot_digest, 'hex') as last_full_snapshot_ref,
    ticket_id,
    github_alert_id,
    github_node_id,
    ghsa_id,
    cve_id,
    ecosystem,
    package_name,
    manifest_path,
    html_url,
    severity,
    dismissed_reason,
    dismissed_comment,
    assignees
from alert_state
left join ticket_tally
    on alert_state.repository_id = ticket_tally.repository_id and alert_state.alert_number = ticket_tally.alert_number
where lifecycle = 'withdrawn'
