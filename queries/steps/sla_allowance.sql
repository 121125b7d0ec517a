-- sla_allowance: the time to fix. Join it on `coalesce(severity, 'unscored')` and `is_kev`; `due_at` is `opened_at + allowance`.
-- Grain: one row per severity and is_kev.
--   sla_days: The days to fix it, by its severity and by KEV.
with severities as (
    select
        unnest(['critical', 'high', 'medium', 'low', 'none', 'unscored']) as severity,
        unnest([critical, high, medium, low, low, unscored]) as days,
        kev
    from sla
),

allowances as (
    select severity, is_kev, case when is_kev then least(days, kev) else days end as sla_days
    from severities
    cross join (values (false), (true)) as flags (is_kev)
)

select severity, is_kev, sla_days, arrow_cast(sla_days * 86400000000, 'Duration(Microsecond)') as allowance
from allowances
