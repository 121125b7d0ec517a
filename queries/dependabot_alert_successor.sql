-- dependabot_alert_successor: later alerts on the same dependency as a withdrawn one. Each is an alert of its own.
-- Grain: one row per withdrawn alert and later alert.
--   alert_number: The withdrawn alert.
--   successor_number: A later alert for the same package in the same manifest.
--   successor_lifecycle: The later alert's lifecycle.
--   is_same_advisory: Whether the two share a GHSA or CVE id.
select
    withdrawn.repository_id,
    withdrawn.alert_number,
    later.alert_number as successor_number,
    later.lifecycle as successor_lifecycle,
    (later.ghsa_id = withdrawn.ghsa_id or later.cve_id = withdrawn.cve_id) is true as is_same_advisory,
    withdrawn.package_name,
    withdrawn.manifest_path
from alert_state as withdrawn
inner join alert_state as later
    on withdrawn.repository_id = later.repository_id
    and withdrawn.ecosystem = later.ecosystem
    and withdrawn.package_name = later.package_name
    -- The `withdrawn` webhook may leave out the manifest.
    and (withdrawn.manifest_path is null or withdrawn.manifest_path = later.manifest_path)
    and withdrawn.alert_number < later.alert_number
where withdrawn.lifecycle = 'withdrawn'
