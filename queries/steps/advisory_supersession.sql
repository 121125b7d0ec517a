-- advisory_supersession: where the records of an advisory went when it lost the last of them.
-- Grain: one row per vanished advisory.
select
    vanished_advisory.canonical_id,
    'superseded' as change_type,
    vanished_advisory.version as old_version,
    null as new_version,
    [] as changed_fields,
    -- A record that was its own says more than a bundle does.
    coalesce(min(new.canonical_id) filter (where not old.is_bundle), min(new.canonical_id)) as successor_id
from vanished_advisory
inner join versions.member as old on vanished_advisory.version = old.version
left join stored.member as new on old.source = new.source and old.source_id = new.source_id
group by vanished_advisory.canonical_id, vanished_advisory.version
