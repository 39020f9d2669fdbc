create table customers (
  id serial primary key,
  email text not null unique,
  name text not null,
  password text not null,
  staff boolean not null default false
);

create table sessions (
  token text primary key,
  customer_id integer not null references customers
);

create table outbox (recipient text not null, subject text not null, body text not null);
