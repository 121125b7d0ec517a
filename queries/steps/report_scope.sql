-- report_scope: the team and the days of a report. `report` puts its flags in place of these defaults.
-- Grain: one row.
select cast(null as varchar) as only_team, current_date() - interval '89 days' as first_day, current_date() as last_day
