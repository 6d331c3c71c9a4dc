//! Synchronisation objects, binary and timeline.

use std::os::fd::IntoRawFd;
use std::sync::{Arc, Mutex};

use super::fence::{self, Fence};
use super::{Argument, File, INVALID, Result, require};
use crate::preload::descriptors::{self, Object};
use crate::{bit, fail};

/// Timeline points in the order of submission. A binary object has point 0 only.
#[derive(Default)]
pub struct Syncobj(Mutex<Vec<(u64, Arc<Fence>)>>);

impl Syncobj {
    pub(super) fn attach(&self, point: u64, fences: &[Arc<Fence>]) {
        let mut points = self.0.lock().unwrap();
        let finished = points.iter().take_while(|(_, fence)| fence.is_signalled()).count();
        let obsolete = if point == 0 { points.len() } else { finished.saturating_sub(1) };
        points.drain(..obsolete);
        points.extend(fences.iter().map(|fence| (point, fence.clone())));
        drop(points);
        fence::wake_waiters();
    }

    /// What must signal for the point to be reached; nothing if it has not been submitted.
    pub(super) fn fences(&self, point: u64) -> Option<Vec<Arc<Fence>>> {
        let points = self.0.lock().unwrap();
        let reaching = points.iter().find(|entry| entry.0 >= point)?.0;
        let needed = points.iter().filter(|entry| point == 0 || entry.0 <= reaching);
        Some(needed.map(|entry| entry.1.clone()).collect())
    }
}

fn all_signalled(fences: &[Arc<Fence>]) -> bool {
    fences.iter().all(|fence| fence.is_signalled())
}

fn find_all(file: &File, argument: &Argument, at: u64, count: u32) -> Result<Vec<Arc<Syncobj>>> {
    require(count > 0, libc::EINVAL)?;
    let handles = argument.read::<u32>(at, count as usize)?;
    let state = file.state();
    handles.into_iter().map(|handle| state.syncobjs.get(handle).cloned()).collect()
}

pub fn create(file: &File, argument: &mut Argument) -> Result {
    let flags: u32 = argument.get(4);
    require(flags <= 1, libc::EINVAL)?;
    let object = Syncobj::default();
    if flags == 1 {
        object.attach(0, &[Fence::signalled()]);
    }
    argument.set(0, file.state().syncobjs.add(Arc::new(object)))
}

pub fn destroy(file: &File, argument: &mut Argument) -> Result {
    file.state().syncobjs.remove(argument.get(0)).map(drop)
}

pub fn export(file: &File, argument: &mut Argument) -> Result {
    const SYNC_FILE: u32 = 1;
    let [handle, flags] = argument.get(0);
    let object = file.state().syncobjs.get(handle)?.clone();
    if flags != 0 {
        return match (flags, &object.fences(0).ok_or(INVALID)?[..]) {
            (SYNC_FILE, [fence]) => argument.set(8, fence.sync_file()?.into_raw_fd()),
            _ => fail("only a sync object with one fence can be exported as a sync file"),
        };
    }
    argument.set(8, descriptors::create(Object::Syncobj(object), 0)?.into_raw_fd())
}

pub fn import(file: &File, argument: &mut Argument) -> Result {
    if argument.get::<u32>(4) != 0 {
        fail("imports of sync files are not simulated");
    }
    let Some(Object::Syncobj(object)) = descriptors::find(argument.get(8)) else {
        return Err(INVALID);
    };
    argument.set(0, file.state().syncobjs.add(object))
}

pub fn wait(file: &File, argument: &mut Argument) -> Result {
    wait_for_points(file, argument, 0, 8)
}

pub fn timeline_wait(file: &File, argument: &mut Argument) -> Result {
    let points = argument.get(8);
    wait_for_points(file, argument, points, 16)
}

/// The two structures are the same from the deadline, at `offset`, on.
fn wait_for_points(file: &File, argument: &mut Argument, points: u64, offset: usize) -> Result {
    let (handles, deadline): (u64, i64) = (argument.get(0), argument.get(offset));
    let [count, flags]: [u32; 2] = argument.get(offset + 8);
    require(flags < 8, libc::EINVAL)?;
    let [all, for_submission, available] = [0, 1, 2].map(|index| bit(flags, index));
    let objects = find_all(file, argument, handles, count)?;
    let points = match points {
        0 => vec![0; objects.len()],
        _ => argument.read(points, objects.len())?,
    };
    let mut fences: Vec<_> = objects.iter().zip(&points).map(|(o, &p)| o.fences(p)).collect();
    require(for_submission || available || fences.iter().all(Option::is_some), libc::EINVAL)?;

    let mut first = None;
    let reached = fence::wait_until(deadline.max(0) as u64, || {
        for (index, fences) in fences.iter_mut().enumerate().filter(|entry| entry.1.is_none()) {
            *fences = objects[index].fences(points[index]);
        }
        let ready = |fences: &Option<Vec<_>>| {
            fences.as_ref().is_some_and(|fences| available || all_signalled(fences))
        };
        first = fences.iter().position(ready);
        if all { fences.iter().all(ready) } else { first.is_some() }
    });
    require(reached, libc::ETIME)?;
    argument.set(offset + 16, first.unwrap_or(0) as u32)
}

fn replace_all(file: &File, argument: &mut Argument, fences: &[Arc<Fence>]) -> Result {
    let (handles, count) = (argument.get(0), argument.get(8));
    find_all(file, argument, handles, count)?.iter().for_each(|object| object.attach(0, fences));
    Ok(())
}

pub fn reset(file: &File, argument: &mut Argument) -> Result {
    replace_all(file, argument, &[])
}

pub fn signal(file: &File, argument: &mut Argument) -> Result {
    replace_all(file, argument, &[Fence::signalled()])
}

pub fn timeline_signal(file: &File, argument: &mut Argument) -> Result {
    let ([handles, points], count) = (argument.get(0), argument.get(16));
    let objects = find_all(file, argument, handles, count)?;
    for (object, point) in objects.iter().zip(argument.read(points, objects.len())?) {
        object.attach(point, &[Fence::signalled()]);
    }
    Ok(())
}

pub fn query(file: &File, argument: &mut Argument) -> Result {
    let ([handles, points], [count, submitted]) = (argument.get(0), argument.get(16));
    let reached = |object: &Arc<Syncobj>| {
        let points = object.0.lock().unwrap();
        let done = points.iter().take_while(|entry| submitted != 0 || entry.1.is_signalled());
        done.last().map_or(0, |entry| entry.0)
    };
    let values: Vec<u64> = find_all(file, argument, handles, count)?.iter().map(reached).collect();
    argument.write(points, &values)
}

pub fn transfer(file: &File, argument: &mut Argument) -> Result {
    let ([from, to], [from_point, to_point]) = (argument.get(0), argument.get(8));
    let state = file.state();
    let fences = state.syncobjs.get(from)?.fences(from_point).ok_or(INVALID)?;
    state.syncobjs.get(to)?.attach(to_point, &fences);
    Ok(())
}
