-- report_team_name: the teams that a report can be for.
-- Grain: one row per team.
select team from owner
union
select 'unowned' as team
order by team
