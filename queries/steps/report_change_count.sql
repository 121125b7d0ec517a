-- report_change_count: the advisory changes of the last seven days.
-- Grain: one row per change_type.
select change_type, count(*) as change_count
from advisory_change
where changed_at > now() - interval '7 days'
group by change_type
order by change_count desc, change_type
