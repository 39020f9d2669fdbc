mod failures;
mod harmless;
mod live;
mod merging;
mod piped;
mod records;
mod runs;
mod screens;
