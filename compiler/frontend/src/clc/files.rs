//! The files that Clang sees: those in memory, then those on disk.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use trefoil_compiler::{Dependency, Entry};

/// The folder of the source and of its embedded headers. It is not on disk.
pub const MEMORY: &str = "/<memory>";

pub struct File {
    pub entry: Entry<Vec<u8>>,
    /// The same for every path of one file, which `#pragma once` relies on.
    pub id: [u64; 2],
}

#[derive(Default)]
pub struct Files {
    memory: BTreeMap<PathBuf, File>,
    /// Each path is read once, so the cache learns of exactly what Clang got.
    disk: BTreeMap<PathBuf, File>,
}

const ABSENT: &File = &File { entry: Entry::Absent, id: [0; 2] };

impl Files {
    /// Of several files with one name, the first counts.
    pub fn add(&mut self, name: &Path, text: Vec<u8>) {
        let path = normalize(&Path::new(MEMORY).join(name));
        for folder in path.ancestors().skip(1).filter(|folder| folder.starts_with(MEMORY)) {
            self.insert(folder, Entry::Folder);
        }
        self.insert(&path, Entry::File(text));
    }

    fn insert(&mut self, path: &Path, entry: Entry<Vec<u8>>) {
        let id = [u64::MAX, self.memory.len() as u64];
        self.memory.entry(path.into()).or_insert(File { entry, id });
    }

    pub fn find(&mut self, path: &Path) -> &File {
        match self.memory.get(&normalize(path)) {
            Some(file) => file,
            None if path.starts_with(MEMORY) => ABSENT,
            None => self.disk.entry(path.into()).or_insert_with(|| File {
                entry: Entry::read(path),
                id: path.metadata().map_or([0; 2], |found| [found.dev(), found.ino()]),
            }),
        }
    }

    pub fn dependencies(&self) -> Vec<Dependency> {
        self.disk.iter().map(|(path, file)| Dependency::new(path, &file.entry)).collect()
    }
}

/// Resolves `..` below [`MEMORY`], which has no links.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        let can_go_up = normal != Path::new(MEMORY) && normal.file_name().is_some();
        match component {
            Component::ParentDir if can_go_up && normal.starts_with(MEMORY) => drop(normal.pop()),
            _ => normal.push(component),
        }
    }
    normal
}
