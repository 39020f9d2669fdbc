create table cart_lines (
  customer_id integer references customers,
  slug text,
  quantity integer not null check (quantity > 0),
  primary key (customer_id, slug)
);

create table orders (
  id integer primary key generated always as identity (start with 1001),
  customer_id integer not null references customers,
  status text not null default 'placed',
  country text not null,
  lines jsonb not null,
  shipping integer not null,
  total integer not null,
  tracking text
);
