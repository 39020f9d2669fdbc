create table stock (slug text primary key, units integer not null check (units >= 0));

insert into stock values
  ('sencha', 40),
  ('earl-grey', 25),
  ('the-a-la-menthe', 12),
  ('rooibos', 30),
  ('iron-teapot', 2),
  ('cup-saucer', 8),
  ('bamboo-whisk', 0);
