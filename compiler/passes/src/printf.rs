//! Turns each call of `printf` into code that sends the host the items of a record for
//! [`trefoil_compiler::printf::render`].

use trefoil_abi::launch::HostcallPacket;
use trefoil_compiler::printf::{Count, Piece, pieces};
use trefoil_llvm::{Builder, Function, IntPredicate, Module, Opcode, Type, TypeKind, Value};

use crate::hostcall::Sender;
use crate::spir::{CONSTANT, GLOBAL, LOCAL, PRIVATE};
use crate::{Pass, Result};

pub const PASS: Pass = Pass::required(
    "lower-printf",
    "Turns calls of printf into messages to the host",
    |module, _| lower(module),
);

/// The size of a length, and the alignment of an item.
const WORD: u32 = 4;

/// A literal of up to this many bytes becomes constants in the code. A longer one takes a loop.
const SHORT_LITERAL: usize = 128;

/// What a format does with an argument.
#[derive(Clone, Copy)]
enum Use {
    Value,
    /// With its precision.
    String(Option<Count>),
    /// The format is chosen at run time.
    Unknown,
}

/// The new code calls the built-in library, so that is linked afterwards. The error is a build log.
pub fn lower(module: &Module) -> Result {
    let Some(printf) = module.function("printf").filter(|printf| printf.is_declaration()) else {
        return Ok(());
    };
    for call in printf.calls() {
        let arguments = call.arguments();
        if call.ty() != Type::int(32) || !arguments.first().is_some_and(|&f| is_constant_pointer(f))
        {
            return Err("error: the format of printf must be a string literal\n".into());
        }
        let sender = make_sender(module, &arguments);
        call.replace_with(Builder::before(call).call(sender, &arguments));
    }
    if !printf.value().is_used() {
        printf.erase();
    }
    Ok(())
}

fn is_constant_pointer(value: Value) -> bool {
    value.ty().address_space() == Some(CONSTANT)
}

fn literal(pointer: Value) -> Option<Vec<u8>> {
    let global = pointer.as_global().filter(|_| is_constant_pointer(pointer))?;
    let mut text = global.initializer()?.as_bytes()?;
    text.truncate(text.iter().position(|&byte| byte == 0)?);
    Some(text)
}

/// For the format and then each argument, without end.
fn find_uses(format: Option<Vec<u8>>) -> impl Iterator<Item = Use> {
    let mut uses = vec![Use::String(None)];
    for piece in pieces(format.as_deref().unwrap_or_default()) {
        if let Piece::Conversion(conversion) = piece {
            let counts = [Some(conversion.width), conversion.precision].into_iter();
            uses.extend(counts.filter(|&count| count == Some(Count::Argument)).map(|_| Use::Value));
            let is_string = conversion.specifier == b's';
            uses.push(if is_string { Use::String(conversion.precision) } else { Use::Value });
        }
    }
    uses.into_iter().chain(std::iter::repeat(format.map_or(Use::Unknown, |_| Use::Value)))
}

/// A function that takes one call's arguments and returns what `printf` does.
fn make_sender(module: &Module, arguments: &[Value]) -> Function {
    let int = Type::int(32);
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let mut sender = Sender::new(module, "printf.record", int.function(&types));
    let parameters = sender.function.parameters();
    let mut previous = Value::i32(-1);
    for (index, (&value, usage)) in
        parameters.iter().zip(find_uses(literal(arguments[0]))).enumerate()
    {
        let text = literal(arguments[index]).filter(|text| text.len() <= SHORT_LITERAL);
        match (usage, text) {
            _ if value.ty().address_space().is_none() => put_value(&mut sender, value),
            (Use::Value, _) => put_value(&mut sender, value),
            (Use::String(_), Some(text)) => put_literal(&mut sender, &text),
            (Use::String(precision), None) => {
                let precision = match precision {
                    Some(Count::Number(number)) => Value::i32(number.try_into().unwrap_or(0)),
                    Some(Count::Argument) => previous,
                    None => Value::i32(-1),
                };
                put_string(&mut sender, value, precision);
            }
            (Use::Unknown, _) => {
                let arguments = [parameters[0], Value::i32(index as i32), previous];
                let precision = sender.call("__printf_string_precision", int, &arguments);
                put_string_or_pointer(&mut sender, value, precision);
            }
        }
        let is_integer = value.ty().int_bits().is_some();
        previous = if is_integer { sender.b.resize_signed(value, int) } else { Value::i32(-1) };
    }
    sender.finish(HostcallPacket::PRINT);
    sender.b.ret(Some(int.zero()));
    sender.function
}

/// What is no scalar or vector makes an empty item.
fn put_value(sender: &mut Sender<'_>, value: Value) {
    let ty = value.ty();
    let bits = match ty.element().kind() {
        TypeKind::Int(bits) | TypeKind::Float(bits) => bits.next_power_of_two().clamp(8, 64),
        TypeKind::Pointer(_) => 64,
        _ => return sender.put(Value::i32(0)),
    };
    sender.put(Value::i32((ty.lanes() * bits / 8) as i32));
    for lane in 0..ty.lanes() as i32 {
        let (b, integer) = (&sender.b, Type::int(bits));
        let element = if ty.is_scalar() { value } else { b.extract(value, Value::i32(lane)) };
        let element = match element.ty().kind() {
            TypeKind::Pointer(_) => b.cast(Opcode::PtrToInt, element, integer),
            TypeKind::Float(bits) => b.resize(b.bitcast(element, Type::int(bits)), integer),
            _ => b.resize(element, integer),
        };
        // A value that the program never set must not spoil its neighbours in the word.
        sender.put(b.freeze(element));
    }
    sender.pad(WORD);
}

fn put_literal(sender: &mut Sender<'_>, text: &[u8]) {
    sender.put(Value::i32(text.len() as i32));
    text.iter().for_each(|&byte| sender.put(Type::int(8).constant(byte.cast_signed().into())));
    sender.pad(WORD);
}

fn put_string(sender: &mut Sender<'_>, text: Value, precision: Value) {
    let length = string_length(sender, text, precision);
    sender.put(length);
    sender.flush();
    send_text(sender, text, length);
}

/// The item is the pointer itself if `precision` is negative.
fn put_string_or_pointer(sender: &mut Sender<'_>, pointer: Value, precision: Value) {
    const POINTER_SIZE: i32 = 8;
    let is_string = sender.b.icmp(IntPredicate::Sge, precision, Value::i32(0));
    let length =
        string_length(sender, pointer, sender.b.select(is_string, precision, Value::i32(0)));
    sender.flush();
    sender.put(sender.b.select(is_string, length, Value::i32(POINTER_SIZE)));
    sender.put(sender.b.cast(Opcode::PtrToInt, pointer, Type::int(64)));
    let [short, long] = [0, POINTER_SIZE].map(|size| Value::i32(WORD as i32 + size));
    sender.send(sender.b.select(is_string, short, long));
    send_text(sender, pointer, length);
}

fn string_length(sender: &Sender<'_>, text: Value, precision: Value) -> Value {
    sender.call(&for_space("__printf_length", text), Type::int(32), &[text, precision])
}

fn send_text(sender: &Sender<'_>, text: Value, length: Value) {
    sender.call(&for_space("__printf_send", text), Type::void(), &[sender.message, text, length]);
}

/// The name of the library's function for a pointer's address space.
fn for_space(name: &str, pointer: Value) -> String {
    let space = match pointer.ty().address_space() {
        Some(PRIVATE) => "private",
        Some(GLOBAL) => "global",
        Some(CONSTANT) => "constant",
        Some(LOCAL) => "local",
        _ => "generic",
    };
    format!("{name}_{space}")
}
