//! Writes the functions that send a message to the host, in [`HostcallPacket`]s.

use trefoil_abi::launch::HostcallPacket;
use trefoil_llvm::{Attribute, Builder, Function, Module, Place, Type, Value};

/// Marks the functions that are made here.
const SENDER: &str = "trefoil-sender";

const DATA_SIZE: u32 = HostcallPacket::DATA_SIZE as u32;

/// Whether a function sends a message. A work-item must not leave in the middle of one.
pub fn is_sender(function: Function) -> bool {
    function.attribute(Place::Function, SENDER).is_some()
}

/// A function that is being written. It calls the built-in library, so that is linked afterwards.
pub struct Sender<'a> {
    module: &'a Module,
    pub function: Function,
    pub b: Builder,
    /// The number that ties the packets together. It is zero until one has been sent.
    pub message: Value,
    /// The next packet's words, and the bytes of them that are filled.
    data: [Value; DATA_SIZE as usize / 8],
    size: u32,
}

impl<'a> Sender<'a> {
    pub fn new(module: &'a Module, name: &str, ty: Type) -> Self {
        let function = module.add_function(name, ty);
        function.make_internal();
        function.add_attribute(Place::Function, Attribute::text(SENDER, ""));
        let b = Builder::at_end(function.append_block());
        Self { module, function, b, message: Value::i32(0), data: [Value::i64(0); _], size: 0 }
    }

    /// Calls a function of the library.
    pub fn call(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        self.b.call(self.module.declare(name, result.function(&types)), arguments)
    }

    /// Appends an integer of 1, 2, 4 or 8 bytes. Only one of 8 may lie across two words.
    pub fn put(&mut self, value: Value) {
        let bits = value.ty().int_bits().expect("it is an integer");
        if bits == 64 {
            let halves = [value, self.b.lshr(value, Value::i64(32))];
            return halves
                .into_iter()
                .for_each(|half| self.put(self.b.resize(half, Type::int(32))));
        }
        if self.size == DATA_SIZE {
            self.flush();
        }
        let (b, word) = (&self.b, &mut self.data[self.size as usize / 8]);
        let shift = Value::i64((self.size % 8 * 8).into());
        *word = b.or(*word, b.shl(b.resize(value, Type::int(64)), shift));
        self.size += bits / 8;
    }

    /// Appends zeros, up to a multiple of `alignment`.
    pub fn pad(&mut self, alignment: u32) {
        self.size = self.size.next_multiple_of(alignment);
    }

    /// Sends what has been appended, if anything.
    pub fn flush(&mut self) {
        if self.size > 0 {
            self.send(Value::i32(self.size as i32));
        }
    }

    /// Sends the last packet, with the flag that tells what the message is.
    pub fn finish(&mut self, flag: u32) {
        self.send(Value::i32((self.size | flag) as i32));
    }

    /// Sends a packet with this [`HostcallPacket::control`], and starts the next.
    pub fn send(&mut self, control: Value) {
        let arguments = [&[self.message, control][..], &self.data].concat();
        self.message = self.call("__hostcall_send", Type::int(32), &arguments);
        (self.data, self.size) = ([Value::i64(0); _], 0);
    }
}
