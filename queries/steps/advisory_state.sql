-- advisory_state: every state that an advisory has had, with the hash of its content. The hashed
-- fields are those that advisory_difference compares; no stamp or EPSS score is among them.
-- Grain: one row per version.
select
    version,
    encode(
        content_hash(
            canonical_id, status, aliases, sources, summary, description_print, severity, cvss_score, cvss_vector,
            cwe_ids, published_at, has_conflict, is_kev, is_malware, github_type, affected_print, links_print, cpes_print
        ),
        'hex'
    ) as normalized_hash
from versions.canonical
