//! Reads a user as Docker does: a name or number, and perhaps `:group`.

use std::io;

/// The highest id that a container's user namespace maps.
const LAST_ID: u32 = u32::MAX - 1;

#[derive(Debug, PartialEq, Eq)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    pub home: String,
}

impl User {
    /// No user means root.
    pub fn find(spec: Option<&str>) -> io::Result<Self> {
        let read = |path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into();
        let (passwd, group): (String, String) = (read("/etc/passwd"), read("/etc/group"));
        Self::parse(spec.unwrap_or_default(), &passwd, &group).map_err(io::Error::other)
    }

    fn parse(spec: &str, passwd: &str, groups: &str) -> Result<Self, String> {
        let (user, group) = spec.split_once(':').unwrap_or((spec, ""));
        let user = if user.is_empty() { "0" } else { user };
        let account = row(passwd, user);
        let field = |index: usize| account.as_ref().and_then(|row| row.get(index).copied());
        let uid = id(field(2).unwrap_or(user))
            .ok_or_else(|| format!("the image's /etc/passwd has no user {user:?}"))?;
        let home = field(5).filter(|home| !home.is_empty()).unwrap_or("/").to_owned();
        if !group.is_empty() {
            let gid = id(row(groups, group).map_or(group, |row| row[2]))
                .ok_or_else(|| format!("the image's /etc/group has no group {group:?}"))?;
            return Ok(Self { uid, gid, groups: vec![gid], home });
        }
        let gid = field(3).and_then(id).unwrap_or(0);
        let is_member = |names: &&str| names.split(',').any(|name| Some(name) == field(0));
        let others = rows(groups).filter(|row| row.get(3).is_some_and(is_member));
        let others = others.filter_map(|row| id(row[2])).filter(|&other| other != gid);
        Ok(Self { uid, gid, groups: [gid].into_iter().chain(others).collect(), home })
    }
}

/// By its name or number.
pub fn find_group(name: &str) -> io::Result<u32> {
    User::find(Some(&format!("0:{name}"))).map(|user| user.gid)
}

fn id(text: &str) -> Option<u32> {
    if text == "root" { Some(0) } else { text.parse().ok().filter(|&id| id <= LAST_ID) }
}

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().map(|line| line.split(':').collect::<Vec<_>>()).filter(|row| row.len() > 2)
}

fn row<'a>(table: &'a str, name_or_id: &str) -> Option<Vec<&'a str>> {
    rows(table).find(|row| row[0] == name_or_id || row[2] == name_or_id)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(spec: &str) -> Result<(u32, u32, Vec<u32>, String), String> {
        let passwd = "root:x:0:0::/root:/bin/sh\n\nweb:x:33:34::/var/www:/bin/false\n";
        let user = User::parse(spec, passwd, "web:x:34:\nssl:x:101:other,web\n")?;
        Ok((user.uid, user.gid, user.groups, user.home))
    }

    #[test]
    fn reads_each_form() {
        assert_eq!(parse(""), Ok((0, 0, vec![0], "/root".into())));
        assert_eq!(parse("web"), Ok((33, 34, vec![34, 101], "/var/www".into())));
        assert_eq!(parse("33"), parse("web"));
        assert_eq!(parse("web:ssl"), Ok((33, 101, vec![101], "/var/www".into())));
        assert_eq!(parse("1000"), Ok((1000, 0, vec![0], "/".into())));
        assert_eq!(parse("1000:7"), Ok((1000, 7, vec![7], "/".into())));
    }

    #[test]
    fn names_what_is_missing() {
        assert_eq!(parse("bob").unwrap_err(), r#"the image's /etc/passwd has no user "bob""#);
        assert_eq!(parse("web:x").unwrap_err(), r#"the image's /etc/group has no group "x""#);
    }
}
