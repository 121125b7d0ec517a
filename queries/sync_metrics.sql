-- sync_metrics: six counts that show whether alerts and tickets are in step with GitHub.
-- Grain: one row.
--   withdrawn_webhook_count: Alerts with an accepted `withdrawn` webhook.
--   api_410_count: Alerts whose own endpoint answered 410.
--   missing_candidate_count: Alerts whose `missing_reason` is `missing_candidate` now.
--   duplicate_delivery_count: Deliveries that repeat an earlier one.
--   late_snapshot_suppressed_count: `api_200` observations that came after their alert's withdrawal.
--   ticket_reconciliation_error_count: Tickets whose state, as last read back, differs from the wanted one.
with alert_counts as (
    select
        count(*) filter (where has_withdrawn_webhook) as withdrawn_webhook_count,
        count(*) filter (where has_api_410) as api_410_count,
        count(*) filter (where missing_reason = 'missing_candidate') as missing_candidate_count,
        coalesce(sum(late_snapshot_count), 0) as late_snapshot_suppressed_count,
        coalesce(sum(case known_lifecycle
            when 'open' then not_open_count
            when 'resolved' then not_fixed_count
            when 'dismissed' then not_dismissed_count
            when 'withdrawn' then not_withdrawn_count
        end), 0) as ticket_reconciliation_error_count
    from alert_state
    left join ticket_tally
        on alert_state.repository_id = ticket_tally.repository_id and alert_state.alert_number = ticket_tally.alert_number
),

delivery_counts as (
    select count(*) as duplicate_delivery_count from alert_repeat where disposition = 'duplicate'
)

select
    withdrawn_webhook_count,
    api_410_count,
    missing_candidate_count,
    duplicate_delivery_count,
    late_snapshot_suppressed_count,
    ticket_reconciliation_error_count
from alert_counts
cross join delivery_counts
