-- alert_repeat: the deliveries that are not accepted: those stored, and those since.
-- Grain: one row per delivery.
select observation, disposition from stored.folded_repeat where $folded_through > 0
union all
select observation, disposition from alert_repeat_fold
