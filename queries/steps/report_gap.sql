-- report_gap: the repositories that may look clean only because nobody sees them.
-- Grain: one row per repository; the first 8, unreadable ones first.
select repository_name, team, coverage = 'unreadable' as is_unreadable, unreadable_reason as detail, count(*) over () as total_count
from repository
cross join report_scope
where team = coalesce(only_team, team) and coverage not in ('covered', 'archived')
order by is_unreadable desc, repository_name
limit 8
