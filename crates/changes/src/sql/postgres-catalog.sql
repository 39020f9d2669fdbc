-- The facts that script.rs reads. Printing a definition waits for the table's lock.
with tables as (
  select c.oid, nspname, relname, relpages, case
    when c.oid in (
      select relation from pg_locks join pg_database d on d.oid = database
      where mode = 'AccessExclusiveLock' and datname = current_database()
    ) then 'locked'
    when relkind = 'r' or relkind = 'm' and relispopulated then 'table'
    else 'view'
  end as kind
  from pg_class c join pg_namespace n on n.oid = relnamespace
  where relkind in ('r', 'm', 'v', 'p') and nspname !~ '^pg_' and nspname <> 'information_schema'
), facts (step, place, oid, kind, name, definition) as (
  select 1, relpages, oid, kind, '', '' from tables
  union all
  select 2, attnum, t.oid, case when atttypid = 'bytea'::regtype then 'bytes' else 'column' end,
    attname::text, concat_ws(' ', format_type(atttypid, atttypmod),
      case when attnotnull then 'not null' end, 'default ' || pg_get_expr(adbin, adrelid))
  from tables t join pg_attribute on attrelid = t.oid and attnum > 0 and not attisdropped
  left join pg_attrdef on adrelid = attrelid and adnum = attnum
  where kind <> 'locked'
  union all
  select 3, attnum, conrelid, 'key', attname::text, ''
  from pg_constraint join pg_attribute on attrelid = conrelid and attnum = any (conkey)
  where contype = 'p'
  union all
  select 4, 0, t.oid, 'constraint', conname::text, pg_get_constraintdef(c.oid)
  from tables t join pg_constraint c on conrelid = t.oid
  where kind <> 'locked' and contype <> 'n'
  union all
  select 4, 0, t.oid, 'index', i.relname::text, pg_get_indexdef(indexrelid)
  from tables t join pg_index on indrelid = t.oid join pg_class i on i.oid = indexrelid
  where kind <> 'locked'
    and indexrelid not in (select conindid from pg_constraint where contype <> 'f')
)
select concat_ws(',',
  encode(convert_to(f.kind, 'UTF8'), 'hex'), encode(convert_to(nspname, 'UTF8'), 'hex'),
  encode(convert_to(relname, 'UTF8'), 'hex'), encode(convert_to(name, 'UTF8'), 'hex'),
  encode(convert_to(definition, 'UTF8'), 'hex'))
from facts f join tables using (oid) order by step, place;
