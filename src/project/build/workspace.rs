//! Provides the temporary folders in which both builders run compilers, and cleans up after an interrupt.
//!
//! One global lock guards the list of folders and running processes. Creating a folder, writing a file and starting a
//! process all hold it. The interrupt handler takes it, kills the processes, removes the folders and exits without
//! releasing it, so nothing can be started or written after the clean-up.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use tempfile::{NamedTempFile, TempDir};

use crate::analysis::patch::BuildError;

/// A build that takes this long is mentioned, and again each time that its duration has doubled.
const FIRST_REMINDER: Duration = Duration::from_secs(15);
/// The usual exit status of a program that Ctrl-C stopped.
const INTERRUPTED: i32 = 130;

/// Shows the user that builds are under way. `cli` implements it.
pub trait BuildObserver: Sync {
    /// Runs `work`, which makes `builds` builds and calls the function that it is given after each one.
    fn building(&self, builds: usize, work: &mut dyn FnMut(&(dyn Fn() + Sync)));

    /// Reports that a slow command has been running for `elapsed`.
    fn still_running(&self, command: &str, elapsed: Duration);
}

/// What an interrupt has to clean up.
struct Leftovers {
    folders: Vec<PathBuf>,
    /// The ids of the running commands. Each leads a process group of its own, which holds all that it starts.
    processes: Vec<u32>,
}

/// Locks the list of what an interrupt has to clean up. The interrupt handler waits while the guard lives.
fn leftovers() -> MutexGuard<'static, Leftovers> {
    static LEFTOVERS: Mutex<Leftovers> = Mutex::new(Leftovers { folders: Vec::new(), processes: Vec::new() });
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Installs the interrupt handler if need be, and returns a guard. An interrupt waits until the guard is dropped. The
/// guard holds the global lock, so its thread must not use a [`Workspace`] meanwhile.
pub fn hold_off_interrupts() -> impl Sized {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        ctrlc::set_handler(clean_up_and_exit).ok();
    });
    leftovers()
}

/// Handles an interrupt. It keeps the lock until the process exits, so that nothing new is started or written.
fn clean_up_and_exit() {
    let leftovers = leftovers();
    for &leader in &leftovers.processes {
        stop_group(leader);
    }
    for folder in &leftovers.folders {
        // A process that is being stopped may add a last file.
        if fs::remove_dir_all(folder).is_err() {
            std::thread::sleep(Duration::from_millis(200));
            fs::remove_dir_all(folder).ok();
        }
    }
    std::process::exit(INTERRUPTED);
}

/// Kills a process and the others in its group.
#[cfg(unix)]
fn stop_group(leader: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(leader) = Pid::from_raw(leader.cast_signed()) {
        kill_process_group(leader, Signal::KILL).ok();
    }
}

/// Does nothing, because the console has already sent Ctrl-C to every process in it.
#[cfg(not(unix))]
fn stop_group(_: u32) {}

/// A temporary folder that is removed when the value is dropped, or on an interrupt.
pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> io::Result<Self> {
        // This installs the interrupt handler before there is anything to clean up.
        drop(hold_off_interrupts());
        let mut leftovers = leftovers();
        let folder = TempDir::with_prefix("smemlens-")?;
        leftovers.folders.push(folder.path().to_owned());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file and creates the folders that lead to it. `path` is a full path inside the workspace.
    pub fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let _not_interrupted = leftovers();
        fs::create_dir_all(path.parent().unwrap_or(self.path()))?;
        fs::write(path, bytes)
    }

    /// Runs a command to its end. If it fails, the error holds all that it printed. Messages call the command `shown`.
    pub fn run(&self, command: &mut Command, shown: &str, observer: &dyn BuildObserver) -> Result<(), BuildError> {
        let cannot_run = |error: io::Error| BuildError(format!("cannot run {shown}: {error}"));
        // Output goes to a file, because a pipe would stay open for as long as any daemon that the build starts.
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
        let status = wait_with_reminders(&mut child, shown, observer);
        leftovers().processes.retain(|&process| process != child.id());
        let status = status.map_err(cannot_run)?;
        if status.success() {
            return Ok(());
        }
        let printed = fs::read(log.path()).map_err(cannot_run)?;
        Err(BuildError(format!("{}({status})", String::from_utf8_lossy(&printed))))
    }
}

/// Waits for a process to end, while another thread tells the observer from time to time that it is still running.
fn wait_with_reminders(child: &mut Child, shown: &str, observer: &dyn BuildObserver) -> io::Result<ExitStatus> {
    std::thread::scope(|scope| {
        // Nothing is ever sent. The sender is dropped when the wait is over, and that ends the other thread.
        let (_running, ended) = channel::<()>();
        scope.spawn(move || {
            let start = Instant::now();
            while ended.recv_timeout(start.elapsed().max(FIRST_REMINDER)) == Err(RecvTimeoutError::Timeout) {
                observer.still_running(shown, start.elapsed());
            }
        });
        child.wait()
    })
}
