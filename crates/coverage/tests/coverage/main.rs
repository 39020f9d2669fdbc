mod compiled;
mod programs;
mod readers;
