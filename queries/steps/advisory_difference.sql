-- advisory_difference: how each touched advisory differs from its stored row.
-- Grain: one row per advisory whose content changed.
with comparisons as (
    select
        new.canonical_id,
        case
            when new.status <> old.status and new.status in ('withdrawn', 'rejected') then new.status
            when new.status <> old.status and old.status in ('withdrawn', 'rejected') then 'reinstated'
            else 'updated'
        end as change_type,
        old.version as old_version,
        new.version as new_version,
        concat_ws(
            ',',
            case when new.status <> old.status then 'status' end,
            case when new.aliases <> old.aliases then 'aliases' end,
            case when new.sources <> old.sources then 'sources' end,
            case when new.summary is distinct from old.summary then 'summary' end,
            case when new.description_print is distinct from old.description_print then 'description' end,
            case when new.severity is distinct from old.severity then 'severity' end,
            case when new.cvss_score is distinct from old.cvss_score then 'cvss_score' end,
            case when new.cvss_vector is distinct from old.cvss_vector then 'cvss_vector' end,
            case when new.cwe_ids <> old.cwe_ids then 'cwe_ids' end,
            case when new.published_at is distinct from old.published_at then 'published_at' end,
            case when new.has_conflict <> old.has_conflict then 'has_conflict' end,
            case when new.is_kev <> old.is_kev then 'is_kev' end,
            case when new.is_malware <> old.is_malware then 'is_malware' end,
            case when new.github_type is distinct from old.github_type then 'github_type' end,
            case when new.affected_print <> old.affected_print then 'affected' end,
            case when new.links_print <> old.links_print then 'references' end,
            case when new.cpes_print <> old.cpes_print then 'cpes' end
        ) as differences
    from previous_advisory as old
    inner join advisory_content as new on old.canonical_id = new.canonical_id
),

changes as (
    select canonical_id, change_type, old_version, new_version, differences
    from comparisons
    where differences <> ''
    union all
    select canonical_id, 'created' as change_type, null as old_version, version as new_version, '' as differences
    from advisory_content
    left anti join previous_advisory using (canonical_id)
)

select
    canonical_id,
    change_type,
    old_version,
    new_version,
    string_to_array(differences, ',') as changed_fields,
    null as successor_id
from changes
