//! The functions that send the packets of [`trefoil_abi::check`].

use trefoil_abi::check;
use trefoil_llvm::{Builder, Module, Type, Value};

use crate::hostcall::Sender;

/// Each takes its packet's data, without the work-item and its group. No program can have these names.
pub const FAULT: &str = "check.fault";
pub const ACCESS: &str = "check.access";
pub const BARRIER: &str = "check.barrier";

pub fn define(module: &Module) {
    define_one(module, FAULT, 2, check::FAULT, |sender, words| {
        let id = (0..3).map(|dimension| query(sender, "_Z13get_global_idj", dimension));
        words.into_iter().chain(id).collect()
    });
    define_one(module, ACCESS, 5, check::ACCESS, |sender, words| {
        [vec![work_item(sender)], words].concat()
    });
    define_one(module, BARRIER, 2, check::BARRIER, |sender, words| {
        let size = sender.call("__work_group_size", Type::int(32), &[]);
        [vec![work_item(sender)], words, vec![sender.b.resize(size, Type::int(64))]].concat()
    });
}

pub fn send(module: &Module, b: &Builder, name: &str, words: &[Value]) {
    b.call(module.function(name).expect("prepare-checks has run"), words);
}

fn define_one(
    module: &Module,
    name: &str,
    words: usize,
    flag: u32,
    data: impl FnOnce(&Sender<'_>, Vec<Value>) -> Vec<Value>,
) {
    let mut sender = Sender::new(module, name, Type::void().function(&vec![Type::int(64); words]));
    data(&sender, sender.function.parameters()).into_iter().for_each(|word| sender.put(word));
    sender.finish(flag);
    sender.b.ret(None);
}

fn query(sender: &Sender<'_>, function: &str, dimension: i32) -> Value {
    sender.call(function, Type::int(64), &[Value::i32(dimension)])
}

/// Work-items are numbered group by group, as if all groups were whole.
fn work_item(sender: &Sender<'_>) -> Value {
    let levels = [
        ("_Z14get_num_groupsj", "_Z12get_group_idj"),
        ("_Z23get_enqueued_local_sizej", "_Z12get_local_idj"),
    ];
    let digits = levels.into_iter().flat_map(|level| [2, 1, 0].map(|dimension| (level, dimension)));
    digits.fold(Value::i64(0), |number, ((count, id), dimension)| {
        let b = &sender.b;
        b.add(b.mul(number, query(sender, count, dimension)), query(sender, id, dimension))
    })
}
