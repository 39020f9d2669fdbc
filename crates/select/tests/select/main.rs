mod compiled;
mod exports;
mod index;
mod model;
mod oracle;
mod uses;
