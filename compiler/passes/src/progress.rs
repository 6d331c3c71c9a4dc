//! Gives the lanes of a sub-group independent forward progress, where they run in lockstep.
//!
//! Lanes leave a loop together, so one that has taken a lock would wait for ever for the others,
//! which wait for the lock. As in ElTantawy and Aamodt's "MIMD synchronization on SIMT
//! architectures", the lanes are made to meet again later. A lane that would go round a waiting
//! loop yields instead, and a dispatcher resumes it when the others have had their turn:
//!
//! ```text
//! dispatch:  switch (place) { go on at the start, at a wait, or after a convergent call }
//!            ...the kernel, which sets `place` and jumps to `stopped`...
//! stopped:   if (place is a wait) goto dispatch;
//!            switch (place) { return, or make the convergent call and goto dispatch }
//! ```
//!
//! All lanes leave the inner loop together, and so make barriers and sub-group calls together.

use std::collections::HashSet;

use trefoil_llvm::{Block, Builder, Function, IntPredicate, Opcode, Type, Value};

use crate::analysis::waits::{Dialect, Wait};
use crate::{Context, Result};

/// Each target in which lanes run in lockstep has a pass of this name.
pub const NAME: &str = "forward-progress";
pub const SUMMARY: &str =
    "Makes lanes that wait for other work-items yield to the rest of their sub-group";

/// The function must return nothing or a constant. It stays reducible.
pub fn ensure(function: Function, waits: &[Wait], dialect: Dialect, cx: &Context<'_>) -> Result {
    let headers: Vec<_> = waits.iter().filter(|wait| !wait.converges).map(|w| w.header).collect();
    if headers.is_empty() {
        return Ok(());
    }
    cx.remark(function, &format!("lanes yield in {} of its loops", headers.len()));
    let calls = next_convergent_calls(&headers, dialect);
    // Each such call gets a block of its own, so that all it takes and gives goes through variables.
    for call in &calls {
        call.split_block();
        call.next().expect("a call ends no block").split_block();
    }
    // Values of the entry block keep their shapes, so it stays ahead of the dispatcher.
    let start = function.entry().terminator().split_block();
    cx.optimizer.run_on(function, "reg2mem")?;
    Dispatcher::build(function, start, &headers, &calls);
    cx.optimizer.run_on(function, &format!("mem2reg,{}", crate::analysis::reducible::REPAIR))
}

/// The convergent calls that a lane may reach first after a wait.
fn next_convergent_calls(headers: &[Block], dialect: Dialect) -> Vec<Value> {
    let (mut calls, mut seen, mut pending) = (Vec::new(), HashSet::new(), headers.to_vec());
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            match block.instructions().into_iter().find(|&each| (dialect.is_convergent)(each)) {
                Some(call) => calls.push(call),
                None => pending.extend(block.successors()),
            }
        }
    }
    calls
}

struct Dispatcher {
    /// The variable that says where a lane goes on.
    place: Value,
    stopped: Block,
}

impl Dispatcher {
    /// The places are numbered: the start, the waits, the calls, and the end.
    fn build(function: Function, start: Block, headers: &[Block], calls: &[Value]) {
        let returns: Vec<_> =
            function.instructions().into_iter().filter(|last| last.is(Opcode::Ret)).collect();
        let result = returns.first().and_then(|first| first.operands().pop());
        let [dispatch, stopped, converged, end] = [(); 4].map(|()| function.append_block());
        function.entry().terminator().erase();
        let b = Builder::at_end(function.entry());
        let this = Self { place: b.variable(Type::int(32)), stopped };
        b.store(Value::i32(0), this.place);
        b.jump(dispatch);

        let mut places = (1..).map(Value::i32);
        let (mut resumes, mut meetings) = (Vec::new(), Vec::new());
        for (&header, place) in headers.iter().zip(&mut places) {
            resumes.push((place, this.stop_before(header, place)));
        }
        for (call, place) in calls.iter().zip(&mut places) {
            let meeting = this.stop_before(call.block(), place);
            resumes.push((place, meeting.successors()[0]));
            meeting.terminator().erase();
            Builder::at_end(meeting).jump(dispatch);
            meetings.push((place, meeting));
        }
        let last_place = places.next().expect("there is no end of numbers");
        returns.into_iter().for_each(|ret| this.stop_instead(ret, last_place));

        b.move_to(dispatch);
        b.switch(b.read(this.place), start, &resumes);
        b.move_to(stopped);
        let place = b.read(this.place);
        let is_waiting = b.icmp(IntPredicate::Ule, place, Value::i32(headers.len() as i32));
        // With a header of its own, the loop over the waits lies within that over the calls.
        let inner = dispatch.instructions()[0].split_block();
        b.branch(is_waiting, inner, converged);
        b.move_to(converged);
        b.switch(place, end, &meetings);
        b.move_to(end);
        match function.ty().result() == Type::void() {
            true => b.ret(None),
            false => b.ret(Some(result.unwrap_or(function.ty().result().poison()))),
        }
    }

    /// Makes lanes stop where they would enter `block`, and returns the block that has its code.
    fn stop_before(&self, block: Block, place: Value) -> Block {
        let code = block.instructions()[0].split_block();
        self.stop_instead(block.terminator(), place);
        code
    }

    fn stop_instead(&self, terminator: Value, place: Value) {
        let b = Builder::before(terminator);
        b.store(place, self.place);
        b.jump(self.stopped);
        terminator.erase();
    }
}
