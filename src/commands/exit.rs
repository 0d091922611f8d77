//! The exit codes, and the reasons for which a command gives up.

use crate::spec::Problem;
use std::process::ExitCode;

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Ready,
    NotReady,
    BadInput,
    Internal,
    Signal(i32),
}

impl Exit {
    pub fn ready_if(ready: bool) -> Exit {
        if ready { Exit::Ready } else { Exit::NotReady }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
        ExitCode::from(match exit {
            Exit::Ready => 0,
            Exit::NotReady => 1,
            Exit::BadInput => 2,
            Exit::Internal => 3,
            Exit::Signal(signal) => 128 + signal as u8,
        })
    }
}

pub enum Refusal {
    /// Bad usage, or a file that cannot be read.
    Input(String),
    /// An expectations file that can be read, and is wrong.
    Expectations(Vec<Problem>),
    /// Our own job could not be done.
    Internal(String),
}

impl Refusal {
    pub fn exit(&self) -> Exit {
        match self {
            Refusal::Input(_) | Refusal::Expectations(_) => Exit::BadInput,
            Refusal::Internal(_) => Exit::Internal,
        }
    }
}
