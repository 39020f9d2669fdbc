mod compiled;
mod index;
mod model;
mod oracle;
mod uses;
