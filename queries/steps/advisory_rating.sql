-- advisory_rating: the score that an advisory takes, or a source's label if nothing is scored.
-- Every field of a rating is in the order, so the order of a record's arrays never decides.
-- Grain: one row per advisory that has a score or a label.
with nested_ratings as (
    select advisory, record, source, source_id, is_bundle, github_rank, unnest(ratings) as rating
    from advisory_voice
),

ratings as (
    select
        advisory,
        record,
        source,
        source_id,
        is_bundle,
        github_rank,
        rating['provider'] as provider,
        rating['cvss_version'] as cvss_version,
        rating['cvss_vector'] as cvss_vector,
        rating['cvss_score'] as cvss_score,
        rating['severity'] as severity
    from nested_ratings
),

ranked_ratings as (
    select
        advisory,
        record,
        source,
        provider,
        cvss_version,
        cvss_vector,
        cvss_score,
        severity,
        row_number() over (
            partition by advisory
            order by
                cvss_score is null,
                is_bundle,
                cvss_version = '2.0',
                (source = 'nvd' and provider = 'nvd@nist.gov') is not true,
                github_rank nulls last,
                cvss_version desc,
                cvss_score desc,
                case severity when 'critical' then 0 when 'high' then 1 when 'medium' then 2 when 'low' then 3 else 4 end,
                source_id,
                source,
                cvss_vector,
                provider
        ) as place
    from ratings
)

select
    advisory,
    severity,
    source as severity_source,
    record as severity_record,
    cvss_score,
    cvss_vector,
    cvss_version,
    case when cvss_score is not null then source end as cvss_source,
    provider as cvss_provider
from ranked_ratings
where place = 1
