//! The AMD driver on simulated cards, as an application sees it. What holds for every device
//! is in `tests/api`, which `./x check-card` runs on a card.

#![allow(deprecated, reason = "most applications still use the old calls")]

mod blits;
mod devices;
mod differences;
mod faults;
mod gl;
mod images;
mod latency;
mod launches;
mod lists;
mod mesa;
mod overlap;
mod pointers;
mod sdma;
mod sharing;
mod simulator;
mod timeouts;
mod transfers;
mod tuning;
