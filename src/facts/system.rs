//! What a preflight asks of the machine besides its GPUs. Only what was asked about is recorded.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct System {
    /// Whether each variable has a value. The value itself is never kept.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, bool>,
    /// Where `PATH` leads for each.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub programs: BTreeMap<String, Option<String>>,
    /// Whether each kernel module is loaded or built in.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub modules: BTreeMap<String, bool>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub disks: BTreeMap<String, Disk>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub infiniband: Option<Vec<Port>>,
    /// Why a question has no answer, under [`Question::name`].
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unread: BTreeMap<String, super::Outcome>,
}

/// In bytes, as `df` counts them: what is reserved for root is neither free nor part of the total.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Disk {
    pub free: u64,
    pub total: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Port {
    /// `mlx5_0/1`
    pub name: String,
    /// `ACTIVE`, `DOWN`, `INIT` or `ARMED`.
    pub state: String,
    /// `InfiniBand` or `Ethernet`.
    pub link_layer: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Question {
    Variable(String),
    Program(String),
    Module(String),
    Disk(String),
    Infiniband,
}

impl Question {
    pub fn name(&self) -> String {
        match self {
            Question::Variable(name) => format!("variable {name}"),
            Question::Program(name) => format!("program {name}"),
            Question::Module(name) => format!("module {name}"),
            Question::Disk(path) => format!("disk {path}"),
            Question::Infiniband => "InfiniBand".to_owned(),
        }
    }
}

impl System {
    pub fn absorb(&mut self, more: System) {
        self.env.extend(more.env);
        self.programs.extend(more.programs);
        self.modules.extend(more.modules);
        self.disks.extend(more.disks);
        self.infiniband = more.infiniband.or(self.infiniband.take());
        self.unread.extend(more.unread);
    }

    pub fn answers(&self, question: &Question) -> bool {
        match question {
            Question::Variable(name) => self.env.contains_key(name),
            Question::Program(name) => self.programs.contains_key(name),
            Question::Module(name) => self.modules.contains_key(name),
            Question::Disk(path) => self.disks.contains_key(path),
            Question::Infiniband => self.infiniband.is_some(),
        }
    }
}
