//! All that differs from one processor to another. Images are for the machine's own.

pub struct NpmPackage {
    pub name: &'static str,
    pub version: &'static str,
    /// In base64, as in npm's `integrity`.
    pub sha512: &'static str,
}

pub struct Platform {
    /// As Debian and Docker name it.
    pub architecture: &'static str,
    /// In a Debian root.
    pub libraries: &'static str,
    /// Among the libraries.
    pub loader: &'static str,
    pub bun: NpmPackage,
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
};
