-- kev: the newest CISA catalog of known exploited vulnerabilities.
-- Grain: one row per CVE.
select cve_id, vendor, product, name, date_added, due_date, required_action, is_used_by_ransomware
from stored.kev_entry
