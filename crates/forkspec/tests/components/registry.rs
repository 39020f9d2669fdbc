//! A registry on loopback. Its images hold the real programs, laid out as their makers' images are.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use serde_json::{Value, json};
use tempfile::TempDir;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const PATH: &str = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// MinIO's image puts the program's name before a command that lacks it.
const MINIO_ENTRYPOINT: &str =
    "#!/bin/sh\n[ \"$1\" = minio ] || set -- minio \"$@\"\nexec \"$@\"\n";
/// MySQL's does the same, and makes the accounts on its first start. They have the default plugin.
const MYSQL_ENTRYPOINT: &str = r#"#!/bin/sh -e
flags="--no-defaults --user=root --datadir=/tmp/data --innodb-redo-log-capacity=8M"
if [ ! -d /tmp/data ]; then
  echo "CREATE USER root@'%' IDENTIFIED BY '$MYSQL_ROOT_PASSWORD';
    GRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;
    CREATE DATABASE \`$MYSQL_DATABASE\` CHARACTER SET utf8mb4;" >/tmp/init.sql
  if [ -n "$MYSQL_USER" ]; then
    read -r password <"$MYSQL_PASSWORD_FILE"
    echo "CREATE USER $MYSQL_USER IDENTIFIED BY '$password';
      GRANT ALL ON \`$MYSQL_DATABASE\`.* TO $MYSQL_USER;" >>/tmp/init.sql
  fi
  "$MYSQLD" $flags --initialize-insecure --init-file=/tmp/init.sql
fi
exec "$MYSQLD" $flags "$@"
"#;

pub struct Registry {
    pub address: String,
    _folder: TempDir,
}

impl Registry {
    /// Serves `<program>:1` for each of them.
    pub fn start(programs: &[&str]) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut files = HashMap::new();
        for program in programs {
            publish(program, &folder.path().join(program), &mut files);
        }
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = answer(stream, &files);
            }
        });
        Self { address, _folder: folder }
    }
}

/// Fills `root`, and returns the image's settings.
fn lay_out(program: &str, root: &Path) -> Value {
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools/components");
    let source = tools.join(program);
    assert!(source.exists(), "{} is missing: run scripts/setup", source.display());
    let tmp = root.join("tmp");
    fs::create_dir_all(&tmp).unwrap();
    fs::set_permissions(tmp, fs::Permissions::from_mode(0o1777)).unwrap();
    match program {
        "mailpit" => {
            install(&source, root, "mailpit");
            let check = json!({ "Test": ["CMD", "/mailpit", "readyz"] });
            json!({ "Env": [PATH], "Entrypoint": ["/mailpit"], "Healthcheck": check })
        }
        "minio" => {
            install(&source, root, "usr/bin/minio");
            install_entrypoint(MINIO_ENTRYPOINT, root);
            json!({
                "Env": [PATH, "MINIO_ROOT_USER_FILE=access_key", "MINIO_ROOT_PASSWORD_FILE=secret_key"],
                "Entrypoint": ["/usr/bin/docker-entrypoint.sh"],
                "Cmd": ["minio"],
                "Volumes": { "/data": {} },
            })
        }
        "mysql" => {
            // It finds its libraries from its own place.
            let server = source.join("bin/mysqld").canonicalize().unwrap();
            let path = server.to_str().unwrap();
            install(&server, root, &path[1..]);
            install_entrypoint(MYSQL_ENTRYPOINT, root);
            json!({ "Env": [PATH, format!("MYSQLD={path}")], "Entrypoint": ["/usr/bin/docker-entrypoint.sh"] })
        }
        // Kubernetes' images have no shell. Their entrypoint is a wrapper, which kubeadm replaces.
        _ => {
            install(&source, root, &format!("usr/local/bin/{program}"));
            fs::create_dir_all(root.join("run")).unwrap();
            fs::create_dir_all(root.join("var")).unwrap();
            symlink("../run", root.join("var/run")).unwrap();
            json!({ "Env": [PATH], "Entrypoint": ["/go-runner"], "User": "0" })
        }
    }
}

fn install_entrypoint(text: &str, root: &Path) {
    install(Path::new("/bin/sh"), root, "bin/sh");
    let script = root.join("usr/bin/docker-entrypoint.sh");
    fs::create_dir_all(script.parent().unwrap()).unwrap();
    fs::write(&script, text).unwrap();
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Copies a program, with the libraries that it is linked to.
fn install(program: &Path, root: &Path, target: &str) {
    // A program with no libraries may still need the loader, which ldd lists only for the others.
    let linked = Command::new("ldd").args([program, Path::new("/bin/sh")]).output().unwrap();
    let linked = String::from_utf8(linked.stdout).unwrap();
    let libraries = linked
        .split_whitespace()
        .filter(|word| !word.ends_with(':'))
        .filter_map(|word| Some((Path::new(word), word.strip_prefix('/')?)));
    for (from, to) in libraries.chain([(program, target)]) {
        let to = root.join(to);
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(from, to).unwrap();
    }
}

/// Adds an image's files to `files`, by the paths at which they are asked for.
fn publish(program: &str, folder: &Path, files: &mut HashMap<String, PathBuf>) {
    let root = folder.join("root");
    let config = lay_out(program, &root);
    // The same bytes each time, so that the cache holds one copy and unpacks it once.
    let tar =
        ["--sort=name", "--mtime=@1600000000", "--owner=0", "--group=0", "-cf", "../layer", "."];
    assert!(Command::new("tar").args(tar).current_dir(&root).status().unwrap().success());
    fs::remove_dir_all(root).unwrap();

    let mut blob = |name: &str, kind: &str| {
        let file = folder.join(name);
        let sum = Command::new("sha256sum").stdin(File::open(&file).unwrap()).output().unwrap();
        let digest = format!("sha256:{}", String::from_utf8_lossy(&sum.stdout[..64]));
        let size = file.metadata().unwrap().len();
        files.insert(format!("/v2/{program}/blobs/{digest}"), file);
        json!({ "mediaType": format!("application/vnd.oci.image.{kind}"), "digest": digest, "size": size })
    };
    let layer = blob("layer", "layer.v1.tar");
    let image = json!({
        "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
        "os": "linux",
        "config": config,
        "rootfs": { "type": "layers", "diff_ids": [layer["digest"]] },
        "history": [{ "created": "2020-01-01T00:00:00Z", "created_by": "tar" }],
    });
    fs::write(folder.join("config"), image.to_string()).unwrap();
    let config = blob("config", "config.v1+json");
    let manifest =
        json!({ "schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer] });
    fs::write(folder.join("manifest"), manifest.to_string()).unwrap();
    // Docker asks for it by its tag, and then by its digest.
    let described = blob("manifest", "manifest.v1+json");
    for name in ["1", described["digest"].as_str().unwrap()] {
        files.insert(format!("/v2/{program}/manifests/{name}"), folder.join("manifest"));
    }
}

fn answer(mut stream: TcpStream, files: &HashMap<String, PathBuf>) -> io::Result<()> {
    let mut reader = BufReader::new(&stream);
    // A client tries TLS first, and would wait for an answer to it.
    let is_get = reader.fill_buf()?.starts_with(b"GET ");
    if !is_get && !reader.buffer().starts_with(b"HEAD ") {
        return stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
    }
    let head: Vec<_> =
        reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head[0].split(' ').nth(1).unwrap_or_default();
    let Some(file) = files.get(path) else {
        let status = if path == "/v2/" { "200 OK" } else { "404 Not Found" };
        return write!(
            stream,
            "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
        );
    };
    let size = file.metadata()?.len();
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: {MANIFEST}\r\nContent-Length: {size}\r\n\r\n"
    )?;
    if is_get { io::copy(&mut File::open(file)?, &mut stream).map(drop) } else { Ok(()) }
}
