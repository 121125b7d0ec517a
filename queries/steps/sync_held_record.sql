-- sync_held_record: the fetched records that still do not parse, and so hold a watermark. A newer
-- revision or a `reprocess` lets go of one, and so does reading the same things again without meeting it.
-- Grain: one row per attempt and record.
with replaced_attempts as (
    select unnest(replaces) as attempt_id
    from stored.sync_attempt
),

bad_revisions as (
    select encode(digest, 'hex') as raw_hash
    from stored.set_aside
    where not exists (
        select 1
        from stored.record
        where record.source = set_aside.source
            and record.source_id = set_aside.source_id
            and record.modified_at > set_aside.modified_at
    )
),

dated_attempts as (
    select attempt_id, window_start, window_end
    from stored.sync_attempt
    where kind = 'window'
)

select source, part, sync_set_aside.attempt_id, raw_hash, held_at, window_start, window_end
from stored.sync_set_aside
left join dated_attempts on sync_set_aside.attempt_id = dated_attempts.attempt_id
where raw_hash in (select raw_hash from bad_revisions)
    and not exists (select 1 from replaced_attempts where replaced_attempts.attempt_id = sync_set_aside.attempt_id)
