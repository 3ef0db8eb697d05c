//! Catches signals while a child runs, and gives the child the caller's own mask and dispositions.
//!
//! `signal-hook` cannot put a default action back, which `gov` needs between two phases.

use std::cell::Cell;
use std::io::{self, Read};
use std::mem::zeroed;
use std::os::fd::IntoRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::time::Duration;

use libc::{
    SIG_DFL, SIG_IGN, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1,
    SIGUSR2, c_int,
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::table::{self, Pid};

const CAUGHT: [c_int; 8] = [SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGTSTP, SIGCHLD];

static QUEUE: OnceLock<UnixStream> = OnceLock::new();
static QUEUE_WRITER: AtomicI32 = AtomicI32::new(-1);
static CALLER_IGNORED_PIPE: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// During [`Signals::spawn`]: the signal state for the child, and `gov`'s own id.
    static SPAWNING: Cell<Option<(InheritedSignals, Pid)>> = const { Cell::new(None) };
}

/// Runs before Rust's runtime, which ignores SIGPIPE and so hides what the caller had chosen.
#[used]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn save_sigpipe() {
        CALLER_IGNORED_PIPE.store(action(SIGPIPE).sa_sigaction == SIG_IGN, Relaxed);
    }
    save_sigpipe
};

#[derive(Clone, Copy, Debug)]
pub struct Received {
    pub signal: c_int,
    /// It came from the terminal, which signals the whole process group, and not from a process.
    pub from_terminal: bool,
    pub sender: Option<Pid>,
}

/// While this lives, signals are queued for [`Self::wait`] instead of taking effect.
pub struct Signals {
    queue: &'static UnixStream,
    caller: InheritedSignals,
}

/// The signal state that `gov` was started with.
#[derive(Clone, Copy)]
struct InheritedSignals {
    actions: [libc::sigaction; CAUGHT.len()],
    mask: libc::sigset_t,
}

fn action(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeroes is a valid `sigaction`, and with a null new action the call only fills it in.
    unsafe {
        let mut old = zeroed();
        libc::sigaction(signal, null(), &raw mut old);
        old
    }
}

fn set_action(signal: c_int, action: &libc::sigaction) {
    // SAFETY: `action` came from the kernel or names `on_signal`, a default or an ignoring.
    unsafe { libc::sigaction(signal, action, null_mut()) };
}

fn set_handler(signal: c_int, handler: libc::sighandler_t, flags: c_int) {
    let mut new = action(signal);
    (new.sa_sigaction, new.sa_flags) = (handler, flags);
    set_action(signal, &new);
}

/// Blocks or unblocks signals in this thread, and returns the mask from before.
fn change_mask(how: c_int, signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: both sets are initialised before they are read.
    unsafe {
        let (mut set, mut old) = (zeroed(), zeroed());
        libc::sigemptyset(&raw mut set);
        for &signal in signals {
            libc::sigaddset(&raw mut set, signal);
        }
        libc::pthread_sigmask(how, &raw const set, &raw mut old);
        old
    }
}

fn enqueue(note: [c_int; 3]) {
    // SAFETY: `write` may be called in a handler, and reads only `note`. It does not block, and sets `errno`
    // only when the queue is full.
    unsafe { libc::write(QUEUE_WRITER.load(Relaxed), note.as_ptr().cast(), size_of_val(&note)) };
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: under SA_SIGINFO the kernel passes a valid `siginfo_t`.
    let (code, sender) = unsafe { ((*info).si_code, (*info).si_pid()) };
    enqueue([signal, code, sender]);
}

/// Makes [`Signals::wait`] return, from any thread.
pub fn wake() {
    enqueue([SIGCHLD, 0, 0]);
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let queue = match QUEUE.get() {
            Some(queue) => queue,
            None => {
                let (queue, writer) = UnixStream::pair()?;
                queue.set_nonblocking(true)?;
                writer.set_nonblocking(true)?;
                QUEUE_WRITER.store(writer.into_raw_fd(), Relaxed);
                QUEUE.get_or_init(|| queue)
            }
        };
        let actions = CAUGHT.map(action);
        for (signal, before) in CAUGHT.into_iter().zip(&actions) {
            // What the caller ignores, as `nohup` does, stays ignored. SIGCHLD is needed all the same.
            if before.sa_sigaction != SIG_IGN || signal == SIGCHLD {
                let handler = on_signal as *const () as libc::sighandler_t;
                set_handler(signal, handler, libc::SA_SIGINFO | libc::SA_RESTART);
            }
        }
        Ok(Self {
            queue,
            caller: InheritedSignals { actions, mask: change_mask(libc::SIG_UNBLOCK, &CAUGHT) },
        })
    }

    /// Starts a child that has the caller's signal state, and does not outlive this thread.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        // SAFETY: the function only makes system calls that may be made after a fork.
        unsafe { command.pre_exec(prepare_child) };
        SPAWNING.set(Some((self.caller, rustix::process::getpid())));
        // Blocked meanwhile, so that none meets `gov`'s handler inside the new process.
        change_mask(libc::SIG_BLOCK, &CAUGHT);
        let spawned = command.spawn();
        SPAWNING.set(None);
        change_mask(libc::SIG_UNBLOCK, &CAUGHT);
        spawned
    }

    /// The signals that have come, after waiting up to `timeout` for one.
    pub fn wait(&self, timeout: Option<Duration>) -> Vec<Received> {
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        let _ = poll(&mut [PollFd::new(self.queue, PollFlags::IN)], timeout.as_ref());
        let mut bytes = Vec::new();
        let _ = { self.queue }.read_to_end(&mut bytes);
        let numbers: Vec<c_int> =
            bytes.as_chunks().0.iter().copied().map(c_int::from_ne_bytes).collect();
        let note = |&[signal, code, sender]: &[c_int; 3]| {
            let sender = Pid::from_raw(sender.max(0));
            Received {
                signal,
                from_terminal: table::is_from_terminal(signal, code, sender),
                sender,
            }
        };
        numbers.as_chunks().0.iter().map(note).collect()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.caller.restore();
    }
}

impl InheritedSignals {
    fn restore(&self) {
        for (signal, action) in CAUGHT.into_iter().zip(&self.actions) {
            set_action(signal, action);
        }
        // SAFETY: the mask came from the kernel.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const self.mask, null_mut()) };
    }
}

/// The last thing to do between fork and exec. It does nothing outside [`Signals::spawn`].
pub fn prepare_child() -> io::Result<()> {
    let Some((caller, gov)) = SPAWNING.get() else { return Ok(()) };
    restore_sigpipe();
    caller.restore();
    table::die_with_parent(gov)
}

/// For just before an exec: SIGPIPE as the caller had it.
pub fn restore_sigpipe() {
    set_handler(SIGPIPE, if CALLER_IGNORED_PIPE.load(Relaxed) { SIG_IGN } else { SIG_DFL }, 0);
}

/// Lets a signal have its default effect on `gov`. It returns if that was only to stop it for a while.
pub fn suffer(signal: c_int) {
    let before = action(signal);
    set_handler(signal, SIG_DFL, 0);
    change_mask(libc::SIG_UNBLOCK, &[signal]);
    // SAFETY: `raise` touches no memory.
    unsafe { libc::raise(signal) };
    set_action(signal, &before);
}

/// Ends `gov` as its child ended, so that a calling shell knows. It leaves no core dump of its own.
pub fn die_by(signal: c_int) {
    use rustix::process::{Resource, Rlimit, setrlimit};
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    suffer(signal);
}
