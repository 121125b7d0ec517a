-- alert_name: the names under which alerts know each repository: those stored, and those since.
-- Grain: one row per repository_id, name and fold.
select repository_id, repository_name, named_at from stored.folded_name where $folded_through > 0
union all
select * from alert_name_fold
