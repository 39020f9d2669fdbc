//! Reads what a fork's services have stored, and compares two such inventories. Each module uses
//! only those after it: `inventory`, `files`, `sql`, `redis`, `login`, `server`, `table`, `cell`,
//! `limits`.

mod cell;
mod files;
mod inventory;
mod limits;
mod login;
mod redis;
mod server;
mod sql;
mod table;

pub use inventory::Inventory;
