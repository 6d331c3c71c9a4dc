//! Shuffles between the order of memory, lane after lane, and that of registers, part after part.

use trefoil_llvm::{Builder, Value};

/// The bytes in a segment. Shuffles are cheap within 16 bytes, and loads and stores can place such
/// a segment for free.
pub const SEGMENT_SIZE: u64 = 16;

/// Joins vectors of one type, whose number is a power of two.
pub fn concatenate(b: &Builder, vectors: &[Value]) -> Value {
    if let [only] = vectors {
        return *only;
    }
    let (left, right) = vectors.split_at(vectors.len() / 2);
    let (left, right) = (concatenate(b, left), concatenate(b, right));
    b.shuffle(left, right, (0..2 * left.ty().lanes()).map(Some))
}

/// The first `length` elements from `start` on, with poison for those past the end.
pub fn slice(b: &Builder, vector: Value, start: u32, length: u32) -> Value {
    let present = |index: u32| (index < vector.ty().lanes()).then_some(index);
    b.shuffle(vector, vector.ty().poison(), (start..start + length).map(present))
}

/// Takes `n` vectors as a row of n × n squares, and transposes each square.
pub fn squares(b: &Builder, mut rows: Vec<Value>) -> Vec<Value> {
    let (side, length) = (rows.len() as u32, rows[0].ty().lanes());
    let zip = |upper: Value, lower: Value, half: u32| {
        let source = |index: u32| {
            index / side * side + half * side / 2 + index % side / 2 + index % 2 * length
        };
        b.shuffle(upper, lower, (0..length).map(|index| Some(source(index))))
    };
    for _ in 0..side.ilog2() {
        let (upper, lower) = rows.split_at(rows.len() / 2);
        rows = upper
            .iter()
            .zip(lower)
            .flat_map(|(&upper, &lower)| [zip(upper, lower, 0), zip(upper, lower, 1)])
            .collect();
    }
    rows
}
