//! `trefoil-cc`.

#![allow(dead_code)]

mod library;
mod passes;
mod target;

fn main() {
    target::initialize();
}
