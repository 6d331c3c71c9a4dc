//! The part of Itanium name mangling that covers scalars, vectors and pointers to them.

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub name: String,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// For a pointer, its mangled prefix, such as `PU3AS1`; otherwise empty.
    pub pointer: String,
    /// The mangled scalar type, such as `f`.
    pub element: &'static str,
    pub element_size: u64,
    /// 1 for a scalar.
    pub components: u32,
}

const SCALARS: [(&str, u64); 11] = [
    ("c", 1),
    ("h", 1),
    ("s", 2),
    ("t", 2),
    ("Dh", 2),
    ("i", 4),
    ("j", 4),
    ("f", 4),
    ("l", 8),
    ("m", 8),
    ("d", 8),
];

impl Signature {
    pub fn parse(symbol: &str) -> Option<Self> {
        let (length, rest) = split_number(symbol.strip_prefix("_Z")?)?;
        let (name, mut rest) = rest.split_at_checked(length as usize)?;
        let mut parameters = Vec::new();
        let mut vectors: Vec<Parameter> = Vec::new();
        while !rest.is_empty() {
            let prefixes = ["PU3AS1", "PU3AS3", "PU3AS4", "P", ""];
            let pointer = prefixes.into_iter().find(|prefix| rest.starts_with(prefix))?;
            rest = &rest[pointer.len()..];
            let pointee;
            (pointee, rest) = if let Some(reference) = rest.strip_prefix('S') {
                // A pointer is always a built-in's last parameter, so only vectors are referred to.
                let (index, rest) =
                    split_number(reference).map_or((0, reference), |(n, rest)| (n + 1, rest));
                (vectors.get(index as usize)?.clone(), rest.strip_prefix('_')?)
            } else if let Some(vector) = rest.strip_prefix("Dv") {
                let (components, rest) = split_number(vector)?;
                let (vector, rest) = split_element(rest.strip_prefix('_')?, components)?;
                vectors.push(vector.clone());
                (vector, rest)
            } else {
                split_element(rest, 1)?
            };
            parameters.push(Parameter { pointer: pointer.into(), ..pointee });
        }
        Some(Self { name: name.into(), parameters })
    }

    /// The length that all its vectors have, if there are any and they agree.
    pub fn components(&self) -> Option<u32> {
        let mut lengths = self.parameters.iter().map(|p| p.components).filter(|&count| count > 1);
        let first = lengths.next()?;
        lengths.all(|count| count == first).then_some(first)
    }

    /// The name of the scalar overload: conversions have the length in theirs.
    pub(crate) fn scalar_name(&self) -> Option<String> {
        let length = self.components()?.to_string();
        if self.name.starts_with("convert_") {
            self.name.split_once(&length).map(|(start, end)| [start, end].concat())
        } else {
            Some(self.name.clone())
        }
    }

    pub(crate) fn mangle_as_scalar(&self, name: &str) -> String {
        let parameters: String =
            self.parameters.iter().flat_map(|p| [p.pointer.as_str(), p.element]).collect();
        format!("_Z{}{name}{parameters}", name.len())
    }
}

fn split_number(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    Some((digits.parse::<u16>().ok()?.into(), rest))
}

fn split_element(text: &str, components: u32) -> Option<(Parameter, &str)> {
    SCALARS.into_iter().find_map(|(element, element_size)| {
        let parameter = Parameter { pointer: String::new(), element, element_size, components };
        Some((parameter, text.strip_prefix(element)?))
    })
}
