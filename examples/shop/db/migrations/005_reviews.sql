create table reviews (
  customer_id integer references customers,
  slug text,
  stars integer not null check (stars between 1 and 5),
  primary key (customer_id, slug)
);
