//! Puts packets together into messages, and prints the records among them.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use trefoil_abi::check;
use trefoil_abi::launch::{HostcallPacket, TRAPS};
use trefoil_compiler::printf;

use crate::core::check::Faults;
use crate::core::sync::Mutex;
use crate::os;

#[derive(Default)]
pub struct Inbox {
    received: Mutex<Received>,
    /// A lock that is held from taking records until they are printed, so that they keep their
    /// order.
    printing: Mutex<()>,
}

#[derive(Default)]
struct Received {
    /// The unfinished messages, by their numbers. A work-item has one at most.
    unfinished: BTreeMap<u32, Vec<u8>>,
    last_number: u32,
    records: Vec<u8>,
    /// The first trap of each launch, in words.
    traps: BTreeMap<u32, String>,
    /// The bad accesses of each launch.
    faults: BTreeMap<u32, Faults>,
}

impl Inbox {
    /// Takes a packet, and returns the number of its message and the [`backlog`](Self::backlog). It
    /// never waits for output.
    pub fn receive(&self, packet: &HostcallPacket) -> (u32, usize) {
        let received = &mut *self.received.lock();
        let mut message = packet.message;
        if message == 0 {
            received.last_number = received.last_number.checked_add(1).unwrap_or(1);
            message = received.last_number;
        }
        if packet.control & HostcallPacket::TRAP != 0 {
            received.traps.entry(packet.launch).or_insert_with(|| describe_trap(packet.data));
        } else if packet.control & check::FAULT != 0 {
            received.faults.entry(packet.launch).or_default().add(packet.data);
        } else if packet.control & HostcallPacket::PRINT == 0 {
            received.unfinished.entry(message).or_default().extend(packet.bytes());
        } else if let Some(mut items) = received.unfinished.remove(&message) {
            items.extend(packet.bytes());
            printf::append_record(&mut received.records, &items);
        } else {
            printf::append_record(&mut received.records, packet.bytes());
        }
        (message, received.records.len())
    }

    /// The bytes of records that nobody has begun to print.
    pub fn backlog(&self) -> usize {
        self.received.lock().records.len()
    }

    /// Returns once all records so far are printed.
    pub fn print(&self) {
        let _printing = self.printing.lock();
        let records = std::mem::take(&mut self.received.lock().records);
        if !records.is_empty() {
            let mut out = BufWriter::with_capacity(64 << 10, os::Stdout::lock());
            // As with the application's own `printf`, a failure shows in the stream's error flag.
            let _ = printf::render(&records, &mut out).and_then(|()| out.flush());
        }
    }

    pub fn take_faults(&self, launch: u32) -> Faults {
        self.received.lock().faults.remove(&launch).unwrap_or_default()
    }

    pub fn take_trap(&self, launch: u32) -> Option<String> {
        self.received.lock().traps.remove(&launch)
    }
}

fn describe_trap([number, x, y, z, ..]: [u64; 6]) -> String {
    let name = TRAPS.get(number as usize).map_or("a trap", |trap| trap.name);
    format!("{name} in the work-item ({x}, {y}, {z})")
}
