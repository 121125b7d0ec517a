-- alert_event: the observations that count, for every alert that has to be folded.
-- Grain: one row per observation.
with observations as (
    select
        version,
        repository_id,
        alert_number,
        coalesce(first_commit, lake_commit) * 4294967296 + position as log_order,
        kind,
        effect,
        observed_at,
        repository_name,
        is_private,
        github_state,
        updated_at,
        fixed_at,
        dismissed_at,
        withdrawn_at
    from stored.observation
    where effect is not null
),

observations_in_question as (
    select * from observations where $folded_through = 0
    union all
    select observations.*
    from observations
    left semi join alert_unfolded
        on observations.repository_id = alert_unfolded.repository_id
        and observations.alert_number = alert_unfolded.alert_number
    where $folded_through > 0
)

select observations_in_question.*
from observations_in_question
left anti join alert_repeat on observations_in_question.version = alert_repeat.observation
