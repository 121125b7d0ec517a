-- finding_episode: each stretch for which a finding was open. Its clock belongs to the package, so it
-- runs on through a suppression, and through a move to another affected version, which ends as `replaced`.
-- Grain: one row per finding and stretch.
with changes as (
    select
        finding_state.finding_id,
        finding_state.project,
        finding_state.ecosystem,
        finding_state.package_name,
        finding_state.package_version,
        finding_state.canonical_id,
        finding_state.fixed_version,
        finding_state.status = 'withdrawn' as is_withdrawn,
        to_status,
        reason,
        finding_change.lake_commit,
        -- A finding that was split from another has been open for as long as that one.
        case when reason = 'split' then finding_change.opened_at else changed_at end as changed_at,
        coalesce(from_status, 'fixed') in ('fixed', 'withdrawn') and to_status in ('open', 'suppressed') as is_start,
        from_status in ('open', 'suppressed') and to_status in ('fixed', 'withdrawn') as is_end
    from finding_change
    inner join stored.finding_state on finding_change.finding_id = finding_state.finding_id
),

tallies as (
    select
        *,
        count(case when is_start then 1 end) over so_far - count(case when is_end then 1 end) over so_far as versions_left
    from changes
    window so_far as (
        partition by project, ecosystem, package_name, canonical_id
        order by changed_at, is_start desc, finding_id rows unbounded preceding
    )
),

clocks as (
    select
        *,
        max(case when is_start and versions_left = 1 then changed_at end) over so_far as opened_at,
        lag(changed_at) over backwards as closed_at,
        lag(case
            when reason = 'project_removed' then 'removed'
            when to_status = 'fixed' and versions_left > 0 then 'replaced'
            else to_status
        end) over backwards as next_status
    from tallies
    window
        so_far as (
            partition by project, ecosystem, package_name, canonical_id
            order by changed_at, is_start desc, finding_id rows unbounded preceding
        ),
        backwards as (partition by finding_id order by changed_at desc, lake_commit desc, to_status desc)
)

select
    closed_at is null as is_open,
    to_hex(finding_id) as finding_id,
    project,
    case when closed_at is null then 'open' when is_withdrawn then 'withdrawn' else next_status end as status,
    opened_at,
    changed_at as counted_from,
    closed_at,
    canonical_id,
    ecosystem,
    package_name,
    package_version,
    fixed_version
from clocks
where to_status = 'open'
