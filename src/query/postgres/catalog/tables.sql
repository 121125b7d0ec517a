-- The catalog's tables that the library lacks, leaves short of columns, or works out at each query.

create table pg_catalog.pg_attribute as select * from pg_catalog.pg_attribute;

create table pg_catalog.pg_class as
select *, cast(null as text[]) as reloptions, cast(null as text[]) as relacl from pg_catalog.pg_class;

create table pg_catalog.pg_namespace as select * from pg_catalog.pg_namespace;

create table pg_catalog.pg_settings as
select
    name,
    setting,
    cast(null as text) as unit,
    'Preset Options' as category,
    cast(null as text) as short_desc,
    'internal' as context,
    'string' as vartype,
    'default' as source,
    setting as boot_val,
    setting as reset_val
from pg_catalog.pg_settings;

create table pg_catalog.pg_policies as
select schemaname, tablename, tablename as policyname from pg_catalog.pg_tables where false;

create table pg_catalog.pg_description as
with descriptions as (
    select oid as objoid, 0 as objsubid, obj_description(oid) as description from pg_catalog.pg_class
    union all
    select attrelid, attnum, col_description(attrelid, attnum) from pg_catalog.pg_attribute
)

select objoid, to_regclass('pg_class') as classoid, cast(objsubid as integer) as objsubid, description
from descriptions
where description is not null;

create table information_schema.schemata as
select current_database() as catalog_name, nspname as schema_name, session_user as schema_owner
from pg_catalog.pg_namespace;

create table information_schema.tables as
select
    current_database() as table_catalog,
    nspname as table_schema,
    relname as table_name,
    'BASE TABLE' as table_type,
    'NO' as is_insertable_into
from pg_catalog.pg_class
inner join pg_catalog.pg_namespace on relnamespace = pg_namespace.oid
where nspname = 'public';

create table information_schema.columns as
select
    current_database() as table_catalog,
    nspname as table_schema,
    relname as table_name,
    attname as column_name,
    cast(attnum as integer) as ordinal_position,
    cast(null as text) as column_default,
    case when attnotnull then 'NO' else 'YES' end as is_nullable,
    case when starts_with(typname, '_') then 'ARRAY' else format_type(atttypid, atttypmod) end as data_type,
    cast(null as integer) as character_maximum_length,
    cast(null as integer) as numeric_precision,
    cast(null as integer) as numeric_scale,
    cast(null as integer) as datetime_precision,
    cast(null as text) as collation_name,
    'pg_catalog' as udt_schema,
    typname as udt_name,
    'NO' as is_identity,
    'NEVER' as is_generated
from pg_catalog.pg_attribute
inner join pg_catalog.pg_class on attrelid = pg_class.oid
inner join pg_catalog.pg_namespace on relnamespace = pg_namespace.oid
inner join pg_catalog.pg_type on atttypid = pg_type.oid
where nspname = 'public'
order by table_name, ordinal_position;

-- The lake declares no keys, and its views are listed as tables.
create table information_schema.key_column_usage as
select
    table_catalog as constraint_catalog,
    table_schema as constraint_schema,
    table_name as constraint_name,
    table_catalog,
    table_schema,
    table_name,
    column_name,
    ordinal_position
from information_schema.columns
where false;

create table information_schema.table_constraints as
select constraint_catalog, constraint_schema, constraint_name, table_catalog, table_schema, table_name, column_name as constraint_type
from information_schema.key_column_usage;

create table information_schema.views as
select table_catalog, table_schema, table_name, table_type as view_definition from information_schema.tables where false;
