mod compiled;
mod readers;
