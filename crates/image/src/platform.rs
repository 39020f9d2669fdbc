//! All that differs from one processor to another. Images are for the machine's own.

use crate::bootstrap::NpmPackage;

pub struct Platform {
    /// As Debian and Docker name it.
    pub architecture: &'static str,
    /// In a Debian root.
    pub libraries: &'static str,
    /// Among the libraries.
    pub loader: &'static str,
    pub bun: NpmPackage,
    /// CRIU and the libraries that the suite lacks: paths in Debian's pool, with their SHA-256.
    pub criu: [(&'static str, &'static str); 4],
}

pub const HOST: Platform = if cfg!(target_arch = "aarch64") { ARM64 } else { AMD64 };
pub const IS_SUPPORTED: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

const BUN_VERSION: &str = "1.5.0";

const AMD64: Platform = Platform {
    architecture: "amd64",
    libraries: "usr/lib/x86_64-linux-gnu",
    loader: "ld-linux-x86-64.so.2",
    // The one x86-64 build needs only SSE 4.2, and uses AVX2 where there is one.
    bun: NpmPackage {
        name: "@oven/bun-linux-x64",
        version: BUN_VERSION,
        sha512: "D42dKQKqEJGGJ7ECSHkF8BV2M/nTP6ZJPr1p1ph3LHo79R4WPicLRDewd9O7yLRnExExNmr033YebWE8INHAPg==",
    },
    criu: [
        (
            "c/criu/criu_4.2.1-1_amd64.deb",
            "4039578de7dd6480964754c1348416f0f0658fba3eadaa918bfe43e9a5fb9b04",
        ),
        (
            "c/criu/libcompel1_4.2.1-1_amd64.deb",
            "c41087440d28973c9abc04dcd31674a28969e5dc0cefde5023a89aaf07ef357d",
        ),
        (
            "libn/libnet/libnet9_1.3+dfsg-3+b2_amd64.deb",
            "2a27e79bb376a1052a77b6373e17b3c2e71b2b2d15bc05d899f2a6318e5d36ea",
        ),
        (
            "libn/libnl3/libnl-3-200_3.12.0-2+b1_amd64.deb",
            "a5ca78bbb9d5cc067b78952c5d38b7caac831d42e94b85b91edf1f6f00dfd48a",
        ),
    ],
};

const ARM64: Platform = Platform {
    architecture: "arm64",
    libraries: "usr/lib/aarch64-linux-gnu",
    loader: "ld-linux-aarch64.so.1",
    bun: NpmPackage {
        name: "@oven/bun-linux-aarch64",
        version: BUN_VERSION,
        sha512: "2wuCl4uzDRyEcce91YcO/znzgCJPHNQ4tWp8tA24hreFW0jVlOwochNZ4ikPQ7rLFuh13ZpnWj766m3JcrVYhQ==",
    },
    criu: [
        (
            "c/criu/criu_4.2.1-1_arm64.deb",
            "ad7dd296f5f6686ab3fdee3f983c942b8fe54af2fb3658d0cc37cd7298e2bc8d",
        ),
        (
            "c/criu/libcompel1_4.2.1-1_arm64.deb",
            "784661b2314e4b55070d80f5cbd4b3975694a6cb4d016a7834011c919a887279",
        ),
        (
            "libn/libnet/libnet9_1.3+dfsg-3+b2_arm64.deb",
            "831a9b5d6b286e7ab2ebc5d122a8a88bbc195700d67251143d0ee2394965c2db",
        ),
        (
            "libn/libnl3/libnl-3-200_3.12.0-2+b1_arm64.deb",
            "325179125aded39bed3732cfd02b6949db1058354ba8ab6762fdd320788f08eb",
        ),
    ],
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_processors_have_the_same_versions_pinned() {
        let for_arm = AMD64.criu.map(|(path, _)| path.replace("_amd64.", "_arm64."));
        assert_eq!(for_arm, ARM64.criu.map(|(path, _)| path));
    }
}
