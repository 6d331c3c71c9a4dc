//! `trefoil-cc`.

#![allow(dead_code)]

mod passes;
mod target;

fn main() {
    target::initialize();
}
