-- sla: the days to fix that due dates are computed with.
-- Grain: one row.
--   source: `config` for this process's `[sla]`; `lake` for the one that was last published, which wins under `--as-of`; else `default`.
with policies as (
    select lake_commit as precedence, 'lake' as source, critical, high, medium, low, unscored, kev
    from stored.sla_policy
    union all
    select
        case when cast($has_sla_config as boolean) and not cast($is_past as boolean) then 9223372036854775807 else 0 end as precedence,
        case when cast($has_sla_config as boolean) then 'config' else 'default' end as source,
        cast($sla_critical as bigint) as critical,
        cast($sla_high as bigint) as high,
        cast($sla_medium as bigint) as medium,
        cast($sla_low as bigint) as low,
        cast($sla_unscored as bigint) as unscored,
        cast($sla_kev as bigint) as kev
)

select critical, high, medium, low, unscored, kev, source
from policies
order by precedence desc
limit 1
