-- alert_body: the observations from which a fold takes an alert's fields. A fold in parts narrows it to one part.
-- Grain: one row per observation.
select * from stored.observation
