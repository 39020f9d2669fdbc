-- The facts that script.rs reads.
set @own = 'mysql,sys,information_schema,performance_schema';
select concat_ws(',', hex(if(table_type like '%VIEW', 'view', 'table')),
  hex(table_schema), hex(table_name), '', '')
from information_schema.tables
where not find_in_set(table_schema, @own) and table_type <> 'SEQUENCE' order by data_length;
select concat_ws(',',
  hex(if(data_type regexp 'binary|blob|bit|vector|geom|point|linestring|polygon', 'bytes', 'column')),
  hex(table_schema), hex(table_name), hex(column_name),
  hex(concat_ws(' ', column_type, if(is_nullable = 'NO', 'not null', null),
    concat('default ', nullif(column_default, 'NULL')), nullif(extra, ''))))
from information_schema.columns where not find_in_set(table_schema, @own) order by ordinal_position;
select concat_ws(',', hex('key'), hex(table_schema), hex(table_name), hex(column_name), '')
from information_schema.statistics
where not find_in_set(table_schema, @own) and index_name = 'PRIMARY' order by seq_in_index;
select concat_ws(',', hex('index'), hex(table_schema), hex(table_name), hex(index_name),
  hex(concat_ws('', if(max(non_unique), '(', 'unique ('),
    group_concat(column_name order by seq_in_index separator ', '), ')')))
from information_schema.statistics where not find_in_set(table_schema, @own)
group by hex(table_schema), hex(table_name), hex(index_name);
