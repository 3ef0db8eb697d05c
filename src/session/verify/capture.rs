//! Collects the output of a verifying command.

use std::io::{self, Read, Write};
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use crate::text;

/// Bytes that are kept of each end of a long output. Compilers put the cause first, and tests last.
const KEPT: usize = 12_000;
/// How long to wait for the end of the output, which a process left in the background holds open.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

pub struct Capture {
    output: Arc<Mutex<Ends>>,
    finished: mpsc::Receiver<()>,
}

impl Capture {
    /// Takes over the stdout and stderr of `command`. With `echoes`, they also go to `gov`'s stderr.
    pub fn start(command: &mut Command, echoes: bool) -> io::Result<Self> {
        let (mut reader, writer) = io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let output = Arc::new(Mutex::new(Ends::default()));
        let (kept, (reading, finished)) = (Arc::clone(&output), mpsc::channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            loop {
                let bytes = match reader.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    Ok(0) | Err(_) => return drop(reading),
                    Ok(length) => &buffer[..length],
                };
                let _ = kept.lock().map(|mut kept| kept.push(bytes));
                if echoes {
                    let _ = io::stderr().write_all(bytes);
                }
            }
        });
        Ok(Self { output, finished })
    }

    /// The text, without colours. Call it once the command has ended and is dropped.
    pub fn finish(self) -> String {
        let _ = self.finished.recv_timeout(LAST_OUTPUT);
        self.output.lock().map(|output| output.text()).unwrap_or_default()
    }
}

/// The start and the end of an output.
#[derive(Default)]
struct Ends {
    bytes: Vec<u8>,
    is_cut: bool,
}

impl Ends {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        if self.bytes.len() > 2 * KEPT {
            self.bytes.drain(KEPT..self.bytes.len() - KEPT);
            self.is_cut = true;
        }
    }

    fn text(&self) -> String {
        let mut bytes = self.bytes.clone();
        if self.is_cut {
            bytes.splice(KEPT..KEPT, *b"\n[a part is left out here]\n");
        }
        anstream::adapter::strip_str(&text::decode_lossy(&bytes)).to_string()
    }
}
