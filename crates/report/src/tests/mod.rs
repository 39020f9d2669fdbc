mod failures;
mod harmless;
mod live;
mod piped;
mod records;
mod runs;
mod screens;
