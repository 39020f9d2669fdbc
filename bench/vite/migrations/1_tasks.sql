create table users (
  id serial primary key,
  name text not null unique,
  session uuid not null default gen_random_uuid()
);
create table lists (id serial primary key, user_id int not null references users, title text not null);
create table tasks (
  id serial primary key,
  list_id int not null references lists,
  title text not null,
  done boolean not null default false
);
