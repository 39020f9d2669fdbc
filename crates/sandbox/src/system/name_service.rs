//! Keeps a static build, as in a release, from loading the host's libraries.

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
}

/// Even a static glibc loads the modules that the host's nsswitch.conf names, and those crash in
/// any glibc but their own. Files and DNS need no module. Call it before any thread starts.
pub fn use_built_in_name_services() {
    if cfg!(all(target_env = "gnu", target_feature = "crt-static")) {
        let files = [c"passwd", c"group", c"initgroups"].map(|database| (database, c"files"));
        for (database, sources) in files.into_iter().chain([(c"hosts", c"files dns")]) {
            // SAFETY: both are C strings that last, and no other thread is looking a name up.
            unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
        }
    }
}
