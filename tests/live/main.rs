//! Scenarios that run on the simulator in `cargo test`, and on a real server with `-- --ignored`.
//! `docs/verification.md` has the settings.

#[allow(dead_code, unused_imports, reason = "the end-to-end tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;

/// Makes two tests of each of these functions: `NAME::simulated` and `NAME::real`.
macro_rules! scenarios {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn simulated() {
                super::$name(&crate::site::Site::simulated());
            }

            #[test]
            #[ignore = "needs a Proxmox VE server"]
            fn real() {
                super::$name(&crate::site::Site::real());
            }
        }
    )+};
}

/// The value, or else the scenario ends and says what it lacks.
macro_rules! needs {
    ($site:expr, $value:expr, $what:expr) => {
        match $value {
            Some(value) => value,
            None => return $site.skip($what),
        }
    };
}

mod scenarios;
mod site;
