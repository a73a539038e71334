//! What a command prints and the files that it writes, held back until nothing but their delivery can fail.
//!
//! Steps that cannot be undone come last. Each file is first written whole under another name. Then pipes and devices
//! are written, then the text is printed, and only then are the files renamed into place.

use std::fs::File;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use crate::Outcome;

/// Writes a file's bytes. An array need not fit in memory a second time, so they are not made beforehand.
type Content = Box<dyn FnOnce(&mut dyn Write) -> Outcome<()>>;

#[derive(Default)]
pub struct Output {
    printed: Vec<u8>,
    files: Vec<(PathBuf, Content)>,
}

impl Output {
    pub fn printing(text: impl Into<Vec<u8>>) -> Output {
        Output { printed: text.into(), files: Vec::new() }
    }

    /// `bytes` for `file` if there is one, and otherwise for standard output.
    pub fn to(file: Option<&Path>, bytes: Vec<u8>) -> Output {
        let Some(file) = file else { return Output::printing(bytes) };
        let mut output = Output::default();
        output.add_bytes(file, bytes);
        output
    }

    pub fn add_bytes(&mut self, file: &Path, bytes: Vec<u8>) {
        self.add(file, move |writer| Ok(writer.write_all(&bytes)?));
    }

    pub fn add(&mut self, file: &Path, content: impl FnOnce(&mut dyn Write) -> Outcome<()> + 'static) {
        self.files.push((file.to_owned(), Box::new(content)));
    }

    pub fn deliver(self) -> Outcome<()> {
        require_distinct(self.files.iter().map(|(file, _)| file.as_path()))?;
        let mut streams = Vec::new();
        let mut staged = Vec::new();
        for (file, content) in self.files {
            if is_stream(&file) {
                streams.push((file, content));
            } else {
                let replacement = stage(&file, content).map_err(|error| cannot_write(&file, error))?;
                staged.push((file, replacement));
            }
        }
        for (file, content) in streams {
            let stream = File::create(&file).map_err(|error| cannot_write(&file, error))?;
            fill(&stream, content).map_err(|error| cannot_write(&file, error))?;
        }
        print(&self.printed)?;
        for (file, replacement) in staged {
            replacement.commit().map_err(|error| cannot_write(&file, error))?;
        }
        Ok(())
    }
}

/// Refuses two paths that lead to one file, since the second would replace the first. A pipe or a device takes both.
pub fn require_distinct<'a>(files: impl Iterator<Item = &'a Path>) -> Outcome<()> {
    let mut seen: Vec<(&Path, PathBuf)> = Vec::new();
    for file in files.filter(|file| !is_stream(file)) {
        let place = destination(file).map_err(|error| cannot_write(file, error))?;
        if let Some((first, _)) = seen.iter().find(|(_, other)| *other == place) {
            let (first, second) = (first.display(), file.display());
            return Err(format!("{first} and {second} are the same file, and each output needs its own").into());
        }
        seen.push((file, place));
    }
    Ok(())
}

/// Whether `file` is something that is written as it is, and not replaced: a pipe or a device.
fn is_stream(file: &Path) -> bool {
    file.metadata().is_ok_and(|existing| !existing.is_file())
}

/// Where `file` is or will be, with every link followed.
fn destination(file: &Path) -> std::io::Result<PathBuf> {
    if file.exists() {
        return file.canonicalize();
    }
    let file = std::path::absolute(file)?;
    match (file.parent(), file.file_name()) {
        (Some(folder), Some(name)) => Ok(folder.canonicalize()?.join(name)),
        _ => Err(ErrorKind::NotFound.into()),
    }
}

/// A whole new `file` under another name, which is removed unless it is committed.
fn stage(file: &Path, content: Content) -> Outcome<AtomicWriteFile> {
    let replacement = AtomicWriteFile::open(destination(file)?)?;
    fill(replacement.as_file(), content)?;
    // A full disk may not say so before this.
    replacement.sync_all()?;
    Ok(replacement)
}

fn fill(file: &File, content: Content) -> Outcome<()> {
    let mut writer = BufWriter::new(file);
    content(&mut writer)?;
    Ok(writer.flush()?)
}

fn print(text: &[u8]) -> Outcome<()> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(text).and_then(|()| stdout.flush()) {
        // A reader such as `head` has had all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        Err(error) => Err(format!("cannot write to standard output: {error}").into()),
        Ok(()) => Ok(()),
    }
}

fn cannot_write(file: &Path, error: impl std::fmt::Display) -> String {
    format!("cannot write {}: {error}", file.display())
}
