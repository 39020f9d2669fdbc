//! Lists the manual's pages for `forkspec docs`, without its pictures.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=../../docs");
    let docs = Path::new("../../docs").canonicalize().expect("the manual is there");
    let files = fs::read_dir(docs).expect("the manual can be read").flatten();
    let mut pages = Vec::from_iter(files.map(|file| file.path()));
    pages.retain(|path| path.extension() == Some("md".as_ref()));
    pages.sort();
    let entry = |path: &PathBuf| {
        format!("({:?}, include_str!({path:?})),", path.file_stem().unwrap_or_default())
    };
    let list = format!("&[{}]", String::from_iter(pages.iter().map(entry)));
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo runs this"));
    fs::write(out.join("pages.rs"), list).expect("OUT_DIR can be written");
}
