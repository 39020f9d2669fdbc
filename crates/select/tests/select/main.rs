mod index;
mod model;
mod oracle;
