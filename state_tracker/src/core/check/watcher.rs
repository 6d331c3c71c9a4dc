//! Follows a launch on the CPU, for races, divergent barriers and reads of what nothing wrote.
//!
//! Two accesses are ordered if one work-item makes both, or if a barrier of their group lies
//! between them. That needs no clocks: a work-item's number and its count of barriers tell it.
//! An asynchronous copy's accesses are no work-item's own.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use trefoil_abi::check::{self, Extent, Operation, Site, Touch};
use trefoil_abi::launch::{HostcallPacket, LaunchHeader};
use trefoil_abi::{ArgumentKind, KernelInfo};
use trefoil_util::sync::Mutex;

use super::report::{self, Finding};
use super::shadow::{Cell, Shadow};
use crate::core::kernarg::Kernarg;
use crate::core::{KernelCode, Memory};

/// The most bytes that share a cell.
const MAX_GRANULE: u32 = 16;

pub struct Watcher {
    code: KernelCode,
    header: LaunchHeader,
    group_size: u32,
    finds_races: bool,
    finds_uninitialized: bool,
    objects: Vec<Object>,
    shadow: Shadow,
    /// Groups are spread over several locks.
    arrivals: [Mutex<Arrivals>; 32],
    faults: Mutex<Tally>,
}

/// By group, [progress](check::BARRIER) and site: how many have come, and the group's size. An entry
/// goes once all have.
type Arrivals = BTreeMap<(u32, u64, usize), (u64, u64)>;

/// By sites and object: the count, and the first case.
type Tally = BTreeMap<(Option<usize>, usize, usize), (u64, Fault)>;

#[derive(Default)]
struct Object {
    is_local: bool,
    may_race: bool,
    /// The buffer, if some of it has not been written.
    blank: Option<Arc<Memory>>,
}

/// An access as a [`Cell`] keeps it.
#[derive(Clone, Copy)]
struct Record {
    item: u32,
    /// The barriers before it. From [`Self::MAX_EPOCH`] on, they are no longer told apart.
    epoch: u32,
    site: usize,
}

impl Record {
    const MAX_EPOCH: u32 = (1 << 17) - 1;

    fn pack(self) -> u64 {
        u64::from(self.item) << 32 | u64::from(self.epoch) << 15 | (self.site as u64) << 1 | 1
    }

    fn unpack(word: u64) -> Option<Self> {
        let (item, epoch) = ((word >> 32) as u32, word as u32 >> 15);
        (word != 0).then_some(Self {
            item,
            epoch,
            site: (word >> 1) as usize & Touch::UNKNOWN_SITE,
        })
    }
}

struct Fault {
    item: u32,
    touch: Touch,
    /// The access that it races with. Without one, it reads what nothing wrote.
    other: Option<Record>,
}

/// The access that is being made.
struct Current<'a> {
    record: Record,
    site: &'a Site,
    value: u64,
    is_local: bool,
    first_of_group: u32,
}

impl Watcher {
    /// Tells the kernel what to report. `buffers` are its arguments' by their indices.
    pub fn new(code: &KernelCode, kernarg: &mut Kernarg, buffers: &[(usize, Arc<Memory>)]) -> Self {
        let (kernel, header) = (code.info(), kernarg.header());
        let checks = report::checks(kernel);
        let group_size: u32 = header.local_size.into_iter().product();
        let items = header.group_count.into_iter().fold(group_size.into(), u64::saturating_mul);
        let finds_races = checks.finds_races && items <= u32::MAX.into();
        let extents = Vec::from_iter((0..).map_while(|object| kernarg.extent(object)));
        let is_written = |object| checks.written.as_ref().is_none_or(|it| it.contains(&object));
        let may_change = |one: &Extent| {
            let mut written = (0..).zip(&extents).filter(|(object, _)| is_written(*object));
            written.any(|(_, it)| it.base < one.base + one.size() && one.base < it.base + it.size())
        };

        let mut objects = Vec::new();
        for (index, extent) in extents.iter().enumerate() {
            let is_local =
                kernel.arguments.get(index).is_some_and(|it| it.kind == ArgumentKind::Local);
            let buffer = buffers.iter().find(|(at, _)| *at == index).map(|(_, buffer)| buffer);
            let blank =
                buffer.filter(|it| !it.storage.written.has_all(it.offset..it.offset + it.size));
            let may_race = finds_races && (is_local || may_change(extent));
            let is_watched = (is_local || may_race || blank.is_some()).into();
            kernarg.set_extent(index, Extent { is_watched, ..*extent });
            objects.push(Object { is_local, may_race, blank: blank.cloned() });
        }
        let variables = checks.variables.iter().map(|variable| variable.is_local);
        objects.extend(variables.map(|is_local| Object {
            is_local,
            may_race: finds_races,
            blank: None,
        }));
        let granules = checks.sites.iter().map(|site| site.granule);
        Self {
            code: code.clone(),
            header,
            group_size,
            finds_races,
            finds_uninitialized: checks.finds_uninitialized,
            objects,
            shadow: Shadow::new(granules.fold(MAX_GRANULE, u32::min)),
            arrivals: Default::default(),
            faults: Mutex::default(),
        }
    }

    pub fn receive(&self, packet: &HostcallPacket) {
        match packet.control & check::ACCESS {
            0 => self.arrive(packet.data),
            _ => self.access(packet.data),
        }
    }

    fn arrive(&self, [item, site, progress, members, ..]: [u64; 6]) {
        let group = item as u32 / self.group_size;
        let key = (group, progress, site as usize);
        let mut arrivals = self.arrivals[group as usize % self.arrivals.len()].lock();
        let (arrived, _) = arrivals.entry(key).or_insert((0, members));
        *arrived += 1;
        if *arrived == members {
            arrivals.remove(&key);
        }
    }

    fn access(&self, [item, touch, size, barriers, value, base]: [u64; 6]) {
        let (item, touch) = (item as u32, Touch::unpack(touch));
        let site = report::site(self.code.info(), touch.site);
        let (Some(site), Some(object)) = (site, self.objects.get(touch.object)) else { return };
        let reads = self.finds_uninitialized
            && matches!(site.operation, Operation::Read | Operation::Update);
        let mut is_blank = false;
        if let Some(buffer) = &object.blank {
            let (written, start) = (&buffer.storage.written, buffer.offset + touch.offset as usize);
            for part in site.parts(size) {
                let bytes = start + part.start as usize..start + part.end as usize;
                is_blank |= !written.has_any(bytes.clone());
                if site.operation.writes() {
                    written.add(bytes);
                }
            }
        }
        if object.may_race || object.is_local {
            let epoch = if object.is_local { barriers } else { barriers >> 32 } as u32;
            let current = Current {
                record: Record { item, epoch: epoch.min(Record::MAX_EPOCH), site: touch.site },
                site,
                value,
                is_local: object.is_local,
                first_of_group: item - item % self.group_size,
            };
            let address = base + touch.offset as u64;
            is_blank |= object.is_local
                && reads
                && report::checks(self.code.info()).tells_all_local
                && site.parts(size).any(|part| self.is_blank(&current, address, part));
            let cells = self.shadow.cells(address, size);
            let other = cells.fold(None, |other, cell| other.or(self.update(cell, &current)));
            if self.finds_races && other.is_some() {
                self.note(Fault { item, touch, other });
            }
        }
        if is_blank && reads && size > 0 {
            self.note(Fault { item, touch, other: None });
        }
    }

    /// Whether the group has written nothing in a part of the local memory at `address`.
    fn is_blank(&self, current: &Current<'_>, address: u64, part: Range<u64>) -> bool {
        let is_ours = |cell: &Cell| {
            let writes = [&cell.write, &cell.atomic_writes[0]].map(|it| it.load(Relaxed));
            writes.into_iter().filter_map(Record::unpack).any(|it| self.shares_group(current, it))
        };
        let cells = self.shadow.cells(address + part.start, part.end - part.start);
        cells.map(is_ours).max() == Some(false)
    }

    fn site_of(&self, record: Record) -> &Site {
        &report::checks(self.code.info()).sites[record.site]
    }

    fn shares_group(&self, current: &Current<'_>, other: Record) -> bool {
        other.item.wrapping_sub(current.first_of_group) < self.group_size
    }

    /// Local memory that another group has used is only the same address.
    fn is_unordered(&self, current: &Current<'_>, other: Record) -> bool {
        let Record { item, epoch, .. } = current.record;
        match self.shares_group(current, other) {
            true => {
                let is_copy =
                    || current.site.is_asynchronous || self.site_of(other).is_asynchronous;
                other.epoch == epoch
                    && epoch < Record::MAX_EPOCH
                    && (other.item != item || is_copy())
            }
            false => !current.is_local,
        }
    }

    /// Enters an access in a cell. Gives one that it races with.
    fn update(&self, cell: &Cell, current: &Current<'_>) -> Option<Record> {
        let write = Record::unpack(cell.write.load(Acquire));
        let races = |other: &Record| {
            // Loops of compare-and-swap start with a volatile read.
            let pair = [current.site, self.site_of(*other)];
            let is_atomic = pair.iter().any(|site| site.is_atomic)
                && pair.iter().all(|site| site.is_atomic || site.is_volatile);
            self.is_unordered(current, *other) && !is_atomic
        };
        let load =
            |pair: &[AtomicU64; 2]| pair.each_ref().map(|it| Record::unpack(it.load(Relaxed)));
        let enter = |pair: &[AtomicU64; 2]| {
            let is_taken = load(pair)[0].is_some_and(|first| self.is_unordered(current, first));
            pair[usize::from(is_taken)].store(current.record.pack(), Relaxed);
        };
        let racing = |pair| load(pair).into_iter().flatten().find(races);
        if !current.site.operation.writes() {
            enter(&cell.reads);
            return write.filter(races).or_else(|| racing(&cell.atomic_writes));
        }
        let is_same = current.site.operation == Operation::Write
            && current.value != check::UNKNOWN_VALUE
            && cell.value.load(Relaxed) == current.value;
        let other = write.filter(|other| races(other) && !is_same);
        if current.site.is_atomic {
            enter(&cell.atomic_writes);
        } else {
            cell.value.store(current.value, Relaxed);
            cell.write.store(current.record.pack(), Release);
        }
        other.or_else(|| racing(&cell.atomic_writes)).or_else(|| racing(&cell.reads))
    }

    fn note(&self, fault: Fault) {
        let (site, other) = (fault.touch.site, fault.other.map(|other| other.site));
        // A race is the same whichever access came first.
        let (low, high) = (other.map(|it| it.min(site)), other.map_or(site, |it| it.max(site)));
        self.faults.lock().entry((low, high, fault.touch.object)).or_insert((0, fault)).0 += 1;
    }

    /// What it has found, once the launch has ended.
    pub fn findings(&self) -> Vec<Finding> {
        let kernel = self.code.info();
        let faults = std::mem::take(&mut *self.faults.lock()).into_values();
        let faults = faults.map(|(count, fault)| self.describe(kernel, fault, count));
        self.divergent_barriers().into_iter().chain(faults).collect()
    }

    fn describe(
        &self,
        kernel: &KernelInfo,
        Fault { item, touch, other }: Fault,
        count: u64,
    ) -> Finding {
        let name = report::object_name(kernel, touch.object);
        let mut places = vec![(touch.site, report::access(kernel, self.global_id(item), touch))];
        let Some(other) = other else {
            return Finding {
                fault: format!("uninitialized read of {name}"),
                places,
                count,
                unit: "reads",
            };
        };
        let site = self.site_of(other);
        let verb = if site.operation.writes() { "writes" } else { "reads" };
        let why = match other.item / self.group_size == item / self.group_size {
            true => "with no barrier between",
            false => "in another group",
        };
        let who = report::agent(Some(site), self.global_id(other.item));
        places.push((other.site, format!("{who} {verb} there, {why}")));
        Finding { fault: format!("data race in {name}"), places, count, unit: "accesses" }
    }

    /// After a group's first, its counts of barriers are out of step.
    fn divergent_barriers(&self) -> Vec<Finding> {
        let mut findings = BTreeMap::new();
        let all = self.arrivals.iter().flat_map(|arrivals| std::mem::take(&mut *arrivals.lock()));
        let mut last_group = None;
        for ((group, _, site), (arrived, members)) in BTreeMap::from_iter(all) {
            if last_group.replace(group) == Some(group) {
                continue;
            }
            let [x, y, z] = digits(group.into(), self.header.group_count);
            let (fault, how) = match report::site(self.code.info(), site).map(|it| it.operation) {
                Some(Operation::Copy) => {
                    ("divergent asynchronous copy", " with the same arguments")
                }
                Some(Operation::Wait) => ("divergent wait", " with the same events"),
                _ => ("divergent barrier", ""),
            };
            let what = format!(
                "{arrived} of the {members} work-items of group ({x}, {y}, {z}) reach it{how}"
            );
            let (fault, places) = (fault.into(), vec![(site, what)]);
            findings
                .entry(site)
                .or_insert(Finding { fault, places, count: 0, unit: "groups" })
                .count += 1;
        }
        findings.into_values().collect()
    }

    fn global_id(&self, item: u32) -> [u64; 3] {
        let LaunchHeader { global_offset, group_count, local_size, .. } = self.header;
        let sizes = local_size.map(u64::from);
        let group = digits((item / self.group_size).into(), group_count);
        let local = digits((item % self.group_size).into(), sizes);
        std::array::from_fn(|i| global_offset[i] + group[i] * sizes[i] + local[i])
    }
}

/// The place in a box of its `number`th element.
fn digits(number: u64, [width, height, _]: [u64; 3]) -> [u64; 3] {
    [number % width, number / width % height, number / width / height]
}
