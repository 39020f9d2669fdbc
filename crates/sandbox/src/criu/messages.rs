//! The parts of CRIU's RPC messages that forkspec uses. The numbers are CRIU's.

pub const DUMP: i32 = 1;
pub const RESTORE: i32 = 2;
pub const NOTIFY: i32 = 6;
pub const FEATURE_CHECK: i32 = 9;

pub const IGNORE_CGROUPS: i32 = 0;
pub const SKIP_NETWORK_LOCK: i32 = 3;

#[derive(prost::Message)]
pub struct Request {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(message, optional, tag = "2")]
    pub options: Option<Options>,
    #[prost(bool, optional, tag = "3")]
    pub notify_success: Option<bool>,
    #[prost(message, optional, tag = "5")]
    pub features: Option<()>,
}

#[derive(prost::Message)]
pub struct Options {
    #[prost(int32, required, tag = "1")]
    pub images_dir_fd: i32,
    #[prost(int32, optional, tag = "2")]
    pub pid: Option<i32>,
    #[prost(bool, tag = "3")]
    pub leave_running: bool,
    #[prost(bool, tag = "4")]
    pub ext_unix_sk: bool,
    #[prost(bool, tag = "5")]
    pub tcp_established: bool,
    #[prost(bool, tag = "8")]
    pub file_locks: bool,
    #[prost(int32, optional, tag = "9")]
    pub log_level: Option<i32>,
    #[prost(string, tag = "10")]
    pub log_file: String,
    #[prost(bool, tag = "12")]
    pub notify_scripts: bool,
    #[prost(string, tag = "13")]
    pub root: String,
    #[prost(int32, optional, tag = "17")]
    pub work_dir_fd: Option<i32>,
    #[prost(bool, tag = "18")]
    pub link_remap: bool,
    /// Makes the restored tree a child of CRIU's parent.
    #[prost(bool, tag = "26")]
    pub as_sibling: bool,
    #[prost(message, repeated, tag = "27")]
    pub inherited: Vec<Inherited>,
    #[prost(int32, optional, tag = "34")]
    pub manage_cgroups_mode: Option<i32>,
    #[prost(uint32, tag = "35")]
    pub ghost_limit: u32,
    #[prost(string, repeated, tag = "37")]
    pub external: Vec<String>,
    #[prost(uint32, tag = "38")]
    pub empty_ns: u32,
    #[prost(string, tag = "44")]
    pub freeze_cgroup: String,
    #[prost(string, tag = "51")]
    pub config_file: String,
    #[prost(int32, optional, tag = "64")]
    pub network_lock: Option<i32>,
}

/// A descriptor of CRIU's that takes the place of a dumped one.
#[derive(prost::Message)]
pub struct Inherited {
    #[prost(string, required, tag = "1")]
    pub key: String,
    #[prost(int32, required, tag = "2")]
    pub fd: i32,
}

#[derive(prost::Message)]
pub struct Response {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(bool, required, tag = "2")]
    pub success: bool,
    #[prost(message, optional, tag = "5")]
    pub notify: Option<Notify>,
    #[prost(string, tag = "9")]
    pub error: String,
}

#[derive(prost::Message)]
pub struct Notify {
    #[prost(string, tag = "1")]
    pub script: String,
    #[prost(int32, tag = "2")]
    pub pid: i32,
}
