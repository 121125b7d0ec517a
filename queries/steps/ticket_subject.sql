-- ticket_subject: what a new ticket says of its alert.
-- Grain: one row per open alert.
select
    alert_state.repository_id,
    alert_state.alert_number,
    alert_state.repository_name,
    alert_state.is_private,
    alert_state.ecosystem,
    alert_state.package_name,
    alert_state.manifest_path,
    coalesce(alert_state.severity, exposure.severity) as severity,
    alert_state.ghsa_id,
    alert_state.cve_id,
    alert_state.summary,
    coalesce(alert_state.fixed_version, exposure.fixed_version) as fixed_version,
    alert_state.html_url,
    coalesce(exposure.is_kev, false) as is_kev,
    exposure.epss_score,
    exposure.team,
    exposure.due_at
from alert_state
left join exposure
    on alert_state.repository_id = exposure.repository_id and alert_state.alert_number = exposure.alert_number
where alert_state.lifecycle = 'open'
