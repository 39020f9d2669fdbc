create table coupons (
  code text primary key,
  percent integer,
  cents integer,
  minimum integer not null,
  expires date not null
);

alter table customers add coupon text references coupons;
alter table orders add coupon text references coupons, add discount integer not null default 0;

insert into coupons values
  ('WELCOME', 10, null, 0, '2999-01-01'),
  ('FIVER', null, 500, 3000, '2999-01-01'),
  ('LAUNCH', 50, null, 0, '2020-01-01');
