//! What a compilation saw of the file system.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::limits::INPUT_SIZE;

/// What a path holds, as far as `#include` cares.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry<Contents> {
    /// Also what cannot be read, and devices and pipes, which might never end.
    Absent,
    Folder,
    File(Contents),
    /// A file past [`INPUT_SIZE`].
    TooLarge,
}

impl Entry<Vec<u8>> {
    pub fn read(path: &Path) -> Self {
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => Self::Folder,
            Ok(found) if found.len() > INPUT_SIZE as u64 => Self::TooLarge,
            Ok(found) if found.is_file() => fs::read(path).map_or(Self::Absent, Self::File),
            _ => Self::Absent,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    /// As the front end asked for it. A relative path is checked against the current
    /// folder of each later build, so one cache entry serves every folder that fits.
    path: Vec<u8>,
    entry: Entry<[u8; blake3::OUT_LEN]>,
}

impl Dependency {
    pub fn new(path: &Path, entry: &Entry<Vec<u8>>) -> Self {
        let entry = match entry {
            Entry::Absent => Entry::Absent,
            Entry::Folder => Entry::Folder,
            Entry::TooLarge => Entry::TooLarge,
            Entry::File(contents) => Entry::File(blake3::hash(contents).into()),
        };
        Self { path: path.as_os_str().as_bytes().to_vec(), entry }
    }

    pub fn is_unchanged(&self) -> bool {
        let path = Path::new(OsStr::from_bytes(&self.path));
        *self == Self::new(path, &Entry::read(path))
    }
}
