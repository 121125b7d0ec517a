-- report_severity: the severities that a report tells apart, worst first. Any other is `unrated`.
-- Grain: one row per severity.
select *
from (
    values ('critical', 'critical', 1), ('high', 'high', 2), ('medium', 'medium', 3), ('low', 'low', 4), ('none', 'low', 4)
) as severities (severity, band, band_rank)
