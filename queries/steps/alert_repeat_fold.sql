-- alert_repeat_fold: the inbox rule. The first delivery of an id, in log order, is accepted. A later
-- one is a duplicate if its payload is the same, and is quarantined if not.
-- Grain: one row per delivery that is not accepted and not yet stored.
with deliveries as (
    select version, lake_commit, hook_scope, delivery_id, body_digest, coalesce(first_commit, lake_commit) as log_commit, position
    from stored.observation
    where $has_unfolded and kind = 'webhook'
),

-- Only the ids that have come again since the last fold need another look.
deliveries_in_question as (
    select * from deliveries where $folded_through = 0
    union all
    select deliveries.*
    from deliveries
    left semi join (select hook_scope, delivery_id from deliveries where lake_commit > $folded_through) as recent
        on deliveries.hook_scope = recent.hook_scope and deliveries.delivery_id = recent.delivery_id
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
