//! Turns each call of `printf` into code that writes a record for
//! [`trefoil_compiler::printf::render`].

use trefoil_compiler::printf::{Piece, pieces};
use trefoil_llvm::{Builder, Function, IntPredicate, Module, Opcode, Type, Value};

use crate::spir::{CONSTANT, GLOBAL};
/// The size of a length, and the alignment of an item.
const WORD: u32 = 4;

/// The new code calls the built-in library, so that is linked afterwards. The error is a build log.
pub fn lower(module: &Module) -> Result<(), String> {
    let Some(printf) = module.function("printf").filter(|printf| printf.is_declaration()) else {
        return Ok(());
    };
    for call in printf.calls() {
        let arguments = call.arguments();
        if call.ty() != Type::int(32) || !arguments.first().is_some_and(|&f| is_constant_pointer(f))
        {
            return Err("error: the format of printf must be a string literal\n".into());
        }
        let writer = make_writer(module, &arguments);
        call.replace_with(Builder::before(call).call(writer, &arguments));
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
    let mut text = pointer.as_global()?.initializer()?.as_bytes()?;
    text.truncate(text.iter().position(|&byte| byte == 0)?);
    Some(text)
}

/// Which arguments, the format among them, are strings. Without the format's text, any may be.
fn find_strings(arguments: &[Value]) -> Vec<bool> {
    let format = literal(arguments[0]).unwrap_or_default();
    let wants_string = pieces(&format).filter_map(|piece| match piece {
        Piece::Conversion(conversion) => Some(conversion.specifier == b's'),
        Piece::Text(_) => None,
    });
    let wanted = [true].into_iter().chain(wants_string).chain(std::iter::repeat(format.is_empty()));
    arguments
        .iter()
        .zip(wanted)
        .map(|(&value, wanted)| wanted && is_constant_pointer(value))
        .collect()
}

/// A function that takes one call's arguments and returns what `printf` does.
fn make_writer(module: &Module, arguments: &[Value]) -> Function {
    let (int, text, place) = (Type::int(32), Type::pointer(CONSTANT), Type::pointer(GLOBAL));
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let writer = module.add_function("printf.record", int.function(&types));
    writer.make_internal();
    let builder = Builder::at_end(writer.append_block());
    let call = |name, result: Type, types: &[Type], arguments: &[Value]| {
        builder.call(module.declare(name, result.function(types)), arguments)
    };

    // Each item's value, its length, and whether it is a string.
    let mut items = Vec::new();
    let mut size = int.constant(WORD.into());
    let values = writer.parameters().into_iter().zip(find_strings(arguments));
    for ((mut value, is_string), &argument) in values.zip(arguments) {
        let length = match (is_string, literal(argument)) {
            (true, Some(text)) => int.constant(text.len() as i64),
            (true, None) => call("__printf_string_length", int, &[text], &[value]),
            (false, _) => {
                if value.ty().address_space().is_some() {
                    value = builder.cast(Opcode::PtrToInt, value, Type::int(64));
                }
                int.constant(module.layout().store_size(value.ty()) as i64)
            }
        };
        size = builder.add(size, item_size(&builder, length));
        items.push((value, length, is_string));
    }

    let mut item = call("__printf_reserve", place, &[int], &[size]);
    let has_room = builder.icmp(IntPredicate::Ne, item, place.zero());
    builder.when(has_room, || {
        for (value, length, is_string) in items {
            builder.store(length, item).set_alignment(WORD);
            let bytes = builder.offset_by(item, WORD.into());
            if is_string {
                call("__printf_copy", Type::void(), &[place, text, int], &[bytes, value, length]);
            } else {
                builder.store(value, bytes).set_alignment(WORD);
            }
            item = builder.offset(item, item_size(&builder, length));
        }
    });
    builder.ret(Some(builder.select(has_room, int.zero(), int.constant(-1))));
    writer
}

fn item_size(builder: &Builder, length: Value) -> Value {
    let word = WORD as i32;
    builder.and(builder.add(length, Value::i32(2 * word - 1)), Value::i32(-word))
}
