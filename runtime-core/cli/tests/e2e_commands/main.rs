//! The built `urox` command, apart from `check`.

mod inspect;
mod run;
#[path = "../../../loader/tests/e2e/support.rs"]
mod support;
