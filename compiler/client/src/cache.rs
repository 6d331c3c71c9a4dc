//! Finished builds on disk, a file each, named by its key.
//!
//! Nothing here can fail a build: whatever goes wrong is a miss.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

use blake3::Hash as Key;
use trefoil_util::debug;
use trefoil_util::settings::{self, Setting};

use crate::{Built, Dependency, checksum, encoding, sys};

const DEFAULT_MAX_SIZE: u64 = 1 << 30;
/// A file in the folder whose length counts the kibibytes that the entries hold.
/// Appending is atomic, so it needs no lock, and a store need not list the folder.
const TALLY: &str = "tally";
const UNFINISHED: &str = "unfinished-";
/// Starts the name of a folder that holds one source, so that all sources can have one name.
const SOURCE: &str = "source-";

pub struct Cache {
    folder: PathBuf,
    max_size: u64,
}

impl Cache {
    /// The cache that the environment asks for, if any.
    pub fn from_settings() -> Option<Self> {
        if Setting::CacheDisable.is_on() {
            return None;
        }
        let parent = (Setting::CacheDir.value().map(PathBuf::from))
            .or_else(|| settings::variable("XDG_CACHE_HOME").map(PathBuf::from))
            .or_else(|| Some(Path::new(&settings::variable("HOME")?).join(".cache")))?;
        Some(Self {
            folder: path::absolute(parent.join("trefoil")).ok()?,
            max_size: Setting::CacheMaxSize.size().unwrap_or(DEFAULT_MAX_SIZE),
        })
    }

    pub fn get(&self, key: &Key) -> Option<Built> {
        let path = self.path(key);
        let entry = self.read(key, &path);
        match &entry {
            Ok(_) => debug!(Compiler, "cache hit: {}", path.display()),
            Err(cause) => debug!(Compiler, "cache miss: {}: {cause}", path.display()),
        }
        entry.ok()
    }

    pub fn put(&self, key: &Key, dependencies: &[Dependency], built: &Built) {
        let write = || {
            let entry = encoding::encode(&[], &(key.as_bytes(), dependencies, built))?;
            self.write(&self.path(key), &checksum::seal(entry)?)
        };
        if let Err(cause) = sys::without_file_size_signal(write) {
            debug!(Compiler, "cannot write to the cache in {}: {cause}", self.folder.display());
        }
    }

    /// Keeps a source for a debugger, and gives its path.
    pub fn put_source(&self, text: &[u8]) -> Option<String> {
        let name = format!("{SOURCE}{:.16}/source.cl", blake3::hash(text).to_hex().as_str());
        let path = self.folder.join(name);
        sys::without_file_size_signal(|| self.write(&path, text)).ok()?;
        path.into_os_string().into_string().ok()
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(key.to_hex().as_str())
    }

    fn read(&self, key: &Key, path: &Path) -> io::Result<Built> {
        check_private(&fs::metadata(&self.folder)?)?;
        let mut file = File::open(path)?;
        // The folder may have been swapped since it was checked.
        check_private(&file.metadata()?)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let (_, dependencies, built) = checksum::open(&bytes)
            .map(encoding::decode::<([u8; 32], Vec<Dependency>, _)>)
            .transpose()?
            .filter(|(stored_key, ..)| key == stored_key)
            .ok_or_else(|| io::Error::other("the entry is damaged"))?;
        if !dependencies.iter().all(Dependency::is_unchanged) {
            return Err(io::Error::other("an included file has changed"));
        }
        // Eviction goes by this time. A read-only cache still serves.
        let _ = file.set_modified(SystemTime::now());
        Ok(built)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() as u64 > self.max_size {
            return Err(io::Error::other("the entry is larger than the cache"));
        }
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path.parent().unwrap_or(&self.folder))?;
        check_private(&fs::metadata(&self.folder)?)?;
        let mut file = tempfile::NamedTempFile::with_prefix_in(UNFINISHED, &self.folder)?;
        file.write_all(bytes)?;
        file.persist(path)?;

        let mut tally =
            File::options().append(true).create(true).mode(0o600).open(self.folder.join(TALLY))?;
        tally.write_all(&vec![0; bytes.len().div_ceil(1024)])?;
        if tally.metadata()?.len() * 1024 > self.max_size {
            tally.set_len(self.evict()?.div_ceil(1024))?;
        }
        Ok(())
    }

    /// Makes room by removing the least recently used files, among them what killed
    /// writers left. Returns the size of the rest.
    fn evict(&self) -> io::Result<u64> {
        let is_ours = |name: &str| {
            [UNFINISHED, SOURCE].iter().any(|start| name.starts_with(start))
                || name.parse::<Key>().is_ok()
        };
        let mut files: Vec<_> = fs::read_dir(&self.folder)?
            .flatten()
            .filter(|entry| entry.file_name().to_str().is_some_and(is_ours))
            .filter_map(|entry| {
                let metadata = entry.metadata().ok()?;
                Some((metadata.modified().ok()?, metadata.len(), entry.path()))
            })
            .collect();
        files.sort_unstable();
        let mut total: u64 = files.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in files {
            if total <= self.max_size / 10 * 9 {
                break;
            }
            // Another process may have been quicker.
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
            total -= size;
        }
        Ok(total)
    }
}

/// Entries hold code that we run, so nobody else may be able to write them.
fn check_private(metadata: &fs::Metadata) -> io::Result<()> {
    if metadata.uid() != sys::user_id() || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other("another user could write there"));
    }
    Ok(())
}
