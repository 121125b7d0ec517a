-- alert_repeat_fold: the inbox rule. The first delivery of an id, in log order, is accepted. A later
-- one is a duplicate if its payload is the same, and is quarantined if not.
-- Grain: one row per delivery that is not accepted and not yet stored.
with recent as (
    select hook_scope, delivery_id from alert_delivery where lake_commit > $folded_through
),

-- Only the ids that have come again since the last fold need another look.
deliveries_in_question as (
    select * from alert_delivery where $folded_through = 0
    union all
    select alert_delivery.*
    from alert_delivery
    left semi join recent on alert_delivery.hook_scope = recent.hook_scope and alert_delivery.delivery_id = recent.delivery_id
    where $folded_through > 0
),

numbered_deliveries as (
    select
        version,
        lake_commit,
        row_number() over same_id as arrival,
        body_digest = first_value(body_digest) over same_id as is_same_payload
    from deliveries_in_question
    window same_id as (partition by hook_scope, delivery_id order by log_commit, position rows unbounded preceding)
)

select version as observation, case when is_same_payload then 'duplicate' else 'quarantined' end as disposition
from numbered_deliveries
where arrival > 1 and lake_commit > $folded_through
