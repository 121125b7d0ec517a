-- advisory_affected: the packages and versions that each record says are affected.
-- Grain: one row per package entry of a record.
select source, source_id, ecosystem, package_name, purl, ranges, string_to_array(versions, chr(10)) as versions
from stored.record
inner join stored.affected on record.version = affected.version
