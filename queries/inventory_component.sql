-- inventory_component: what each tracked project ships now, whether or not any advisory names it.
-- Grain: one row per project and package version.
--   version: The package's version.
select project, purl, ecosystem, package_name, package_version as version, lookup_name, lookup_version, unchecked_reason
from stored.component
