//! What a built-in probe is asked, and the events that it streams back, one JSON line each.
//!
//! Both ends are the same binary, so this is private and can change freely.

use crate::facts::{Condition, Device, Outcome, Platform};
use serde::{Deserialize, Serialize};

/// The first argument of the binary when it runs as a probe.
pub const ARGUMENT: &str = "__probe";

/// What stands for the backend's name when the request is an [`Errand`].
pub const ERRAND: &str = "errand";
/// How the output of a probe that has finished ends.
pub const LAST_LINE: &[u8] = b"\"Done\"\n";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    /// The only device to look at, by its position in the backend.
    pub only: Option<usize>,
    /// A kernel is launched on each device that meets all conditions of any one of these.
    pub launch: Vec<Vec<Condition>>,
    pub testing: Option<Testing>,
    pub errand: Option<Errand>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Testing {
    pub order: crate::facts::trial::Order,
    /// What a monitor saw before any probe ran.
    pub free_memory: Option<f64>,
    /// A file to hold locked while using the host's links, and how long to wait for it.
    pub turnstile: Option<std::path::PathBuf>,
    pub patience: std::time::Duration,
}

/// Work that is no backend's, and that can still hang or crash.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Errand {
    /// Answered with ever fuller `Evidence`.
    Evidence,
    /// Answered with the `DriverFile`s of these backends, each given with the path of its loader.
    DriverFiles(Vec<(String, Option<String>)>),
    /// Answered with this library's real path, or the linker's error.
    Load(String),
    /// Answered with an ever fuller `System`.
    Ask(Vec<crate::facts::system::Question>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// A driver call is about to be made, for one device or for the backend as a whole.
    Call(Option<usize>, String),
    Library(String),
    /// A platform, with a place for each of its devices.
    Platform(Platform),
    /// The backend, or one of its platforms, does not work.
    Failed(Outcome),
    /// All platforms have been sent.
    Listed,
    /// More about a device.
    Learned(usize, Device),
    /// All facts of a device have been sent.
    Described(usize),
    /// All work on a device is over.
    Finished(usize),
    /// An errand's result so far.
    Answer(serde_json::Value),
    Done,
}
