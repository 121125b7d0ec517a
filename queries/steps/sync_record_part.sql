-- sync_record_part: where its source should list each current record.
-- Grain: one row per package entry of an OSV record, and one per other record.
select
    source,
    source_id,
    modified_at,
    is_live,
    arrow_cast(coalesce(split_part(ecosystem, ':', 1), '[EMPTY]'), 'Utf8View') as part
from stored.record
inner join stored.affected on record.version = affected.version
where source = 'osv'

union all

select
    source,
    source_id,
    modified_at,
    status in ('active', 'disputed') as is_live,
    arrow_cast(coalesce(github_type, 'all'), 'Utf8View') as part
from stored.record
where source <> 'osv'
