//! What the application sees of a fault in Trefoil.

use std::env;
use std::process::Command;

use super::*;
use crate::error::catch_panic;

#[test]
fn a_panic_is_printed_only_if_the_user_asks() {
    if env::var_os("TREFOIL_TEST_CHILD").is_some() {
        Platform::get();
        assert!(catch_panic::<()>(|| panic!("in a call")).is_err());
        let thread = trefoil_util::thread::spawn("trefoil-test", || panic!("in a thread"));
        assert!(thread.unwrap().join().is_err());
        return;
    }
    let errors = |flags| {
        let ended = Command::new(env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
            .envs([("TREFOIL_TEST_CHILD", "1"), ("TREFOIL_DEBUG", flags)])
            .output()
            .unwrap();
        assert!(ended.status.success());
        String::from_utf8(ended.stderr).unwrap()
    };
    assert_eq!(errors(""), "");
    let asked = errors("api");
    assert!([file!(), "in a call", "in a thread"].iter().all(|it| asked.contains(it)), "{asked}");
}
