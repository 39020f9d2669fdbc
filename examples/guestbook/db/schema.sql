create table entries (id serial primary key, author text not null unique);
