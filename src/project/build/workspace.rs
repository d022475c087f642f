//! A temporary folder in which compilers run. An interrupt stops them and removes it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use tempfile::{NamedTempFile, TempDir};

use crate::analysis::patch::BuildError;

/// A build that takes this long is mentioned, and again each time that its duration has doubled.
const FIRST_REMINDER: Duration = Duration::from_secs(15);
/// The usual exit status of a program that Ctrl-C stopped.
const INTERRUPTED: i32 = 130;

/// What shows the user that builds are under way.
pub trait BuildObserver: Sync {
    /// Runs `work`, which calls its argument after each of so many builds.
    fn building(&self, builds: usize, work: &mut dyn FnMut(&(dyn Fn() + Sync)));

    fn still_running(&self, command: &str, elapsed: Duration);
}

/// What an interrupt has to clean up.
struct Leftovers {
    folders: Vec<PathBuf>,
    /// Each leads a process group of its own.
    processes: Vec<u32>,
}

fn leftovers() -> MutexGuard<'static, Leftovers> {
    static LEFTOVERS: Mutex<Leftovers> = Mutex::new(Leftovers { folders: Vec::new(), processes: Vec::new() });
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For as long as the result lives, an interrupt waits.
pub fn hold_off_interrupts() -> impl Sized {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| drop(ctrlc::set_handler(clean_up_and_exit)));
    leftovers()
}

/// It keeps the lock until the end, so that nothing new is started or written.
fn clean_up_and_exit() {
    let leftovers = leftovers();
    leftovers.processes.iter().copied().for_each(stop_group);
    for folder in &leftovers.folders {
        // A process that is being stopped may add a last file.
        if fs::remove_dir_all(folder).is_err() {
            std::thread::sleep(Duration::from_millis(200));
            fs::remove_dir_all(folder).ok();
        }
    }
    std::process::exit(INTERRUPTED);
}

#[cfg(unix)]
fn stop_group(leader: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(leader) = Pid::from_raw(leader.cast_signed()) {
        kill_process_group(leader, Signal::KILL).ok();
    }
}

/// The console has sent Ctrl-C to every process in it.
#[cfg(not(unix))]
fn stop_group(_: u32) {}

pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> io::Result<Self> {
        drop(hold_off_interrupts());
        let mut leftovers = leftovers();
        let folder = TempDir::with_prefix("smemlens-")?;
        leftovers.folders.push(folder.path().to_owned());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file in it, with the folders on the way there.
    pub fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let _not_interrupted = leftovers();
        fs::create_dir_all(path.parent().unwrap_or(self.path()))?;
        fs::write(path, bytes)
    }

    /// Runs a command to its end. If it fails, the error has all that it printed. `shown` is what the user knows it by.
    pub fn run(&self, command: &mut Command, shown: &str, observer: &dyn BuildObserver) -> Result<(), BuildError> {
        let cannot_run = |error: io::Error| BuildError(format!("cannot run {shown}: {error}"));
        // A pipe would stay open for as long as any daemon that the build starts.
        let log = NamedTempFile::new_in(self.path()).map_err(cannot_run)?;
        let to_log = || File::options().append(true).open(log.path()).map_err(cannot_run);
        command.env("TMPDIR", self.path()).stdin(Stdio::null()).stdout(to_log()?).stderr(to_log()?);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        let mut child = {
            let mut leftovers = leftovers();
            let child = command.spawn().map_err(cannot_run)?;
            leftovers.processes.push(child.id());
            child
        };
        let status = std::thread::scope(|scope| {
            let (_running, ended) = channel::<()>();
            scope.spawn(move || {
                let start = Instant::now();
                while ended.recv_timeout(start.elapsed().max(FIRST_REMINDER)) == Err(RecvTimeoutError::Timeout) {
                    observer.still_running(shown, start.elapsed());
                }
            });
            child.wait()
        });
        leftovers().processes.retain(|&process| process != child.id());
        let status = status.map_err(cannot_run)?;
        if status.success() {
            return Ok(());
        }
        let printed = fs::read(log.path()).map_err(cannot_run)?;
        Err(BuildError(format!("{}({status})", String::from_utf8_lossy(&printed))))
    }
}
