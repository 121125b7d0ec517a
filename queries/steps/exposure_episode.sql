-- exposure_episode: each stretch of exposure with its due date.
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
with allowances as (
    select
        exposure_item.* exclude (sla_severity, package_version),
        package_version as version,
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
    cross join exposure_item
)

select *, opened_at + arrow_cast(sla_days * 86400000000, 'Duration(Microsecond)') as due_at
from allowances
