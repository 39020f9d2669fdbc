mod compiled;
mod exports;
mod index;
mod model;
mod no_images;
mod oracle;
mod uses;
