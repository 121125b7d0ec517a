-- report_source: how old each source's data is. Past three days, which allows for a weekend, it is stale.
-- KEV can go longer than that with no entry, so an imported catalog has two weeks.
-- Grain: one row per source that was synced or imported.
with sources as (
    select
        coalesce(source_summary.source, sync_status.source) as source,
        record_count,
        sync_status.source is not null as is_synced,
        case when sync_status.source is null then to_unixtime(now()) - to_unixtime(newest_at) else age_seconds end / 86400.0 as age,
        coalesce(failed_window_count, 0) as failed_window_count
    from source_summary
    full join sync_status on source_summary.source = sync_status.source
)

select *, coalesce(age > case when source = 'kev' and not is_synced then 14 else 3 end, true) as is_stale
from sources
order by source
