-- advisory_canonical: one advisory per vulnerability, from all the sources that hold a record of it.
-- Grain: one row per canonical_id.
--   normalized_hash: A SHA-256, in hex, that changes when the content does: these fields, the package entries, the references and the CPE matches.
--   normalized_json: The content fields as one JSON object.
select
    canonical.canonical_id,
    canonical.status,
    canonical.aliases,
    canonical.sources,
    canonical.summary,
    record.description,
    canonical.severity,
    canonical.cvss_score,
    canonical.cvss_vector,
    canonical.cvss_source,
    canonical.cwe_ids,
    canonical.published_at,
    canonical.latest_modified_at,
    canonical.has_conflict,
    canonical.is_kev,
    epss_score.epss_score,
    epss_score.epss_percentile,
    canonical.is_malware,
    canonical.github_type,
    canonical.cvss_version,
    canonical.cvss_provider,
    canonical.severity_source,
    canonical.summary_source,
    canonical.description_source,
    advisory_state.normalized_hash,
    to_json(named_struct(
        'canonical_id', canonical.canonical_id,
        'status', canonical.status,
        'aliases', canonical.aliases,
        'sources', canonical.sources,
        'summary', canonical.summary,
        'description', record.description,
        'severity', canonical.severity,
        'cvss_score', canonical.cvss_score,
        'cvss_vector', canonical.cvss_vector,
        'cwe_ids', canonical.cwe_ids,
        'published_at', canonical.published_at,
        'has_conflict', canonical.has_conflict,
        'is_kev', canonical.is_kev,
        'is_malware', canonical.is_malware,
        'github_type', canonical.github_type
    )) as normalized_json
-- The joins are on unique keys, so a query pays only for those whose columns it reads.
from stored.canonical
left join stored.epss_score on canonical.canonical_id = epss_score.cve_id
left join advisory_state on canonical.version = advisory_state.version
left join stored.record on canonical.description_record = record.version
