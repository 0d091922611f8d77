//! What to ask of which backend.

use crate::facts::{BUILT_IN, Condition, Fact};
use crate::spec::Spec;

#[derive(Default)]
pub struct Plan {
    pub backends: Vec<Wanted>,
}

pub struct Wanted {
    pub name: String,
    /// A device gets a kernel if it meets all conditions of any one of these.
    pub launch: Vec<Vec<Condition>>,
}

impl Wanted {
    pub fn is_plugin(&self) -> bool {
        !BUILT_IN.contains(&self.name.as_str())
    }
}

impl Plan {
    /// Starts only what the file needs.
    pub fn for_spec(spec: &Spec) -> Plan {
        let mut plan = Plan::default();
        for named in &spec.backends {
            plan.want(&named.name);
        }
        for check in &spec.checks {
            // Free memory is only known inside a context, which is made for the launch.
            let launches = check.launches() || check.mentions(|fact| fact == Fact::FreeMemory);
            for backend in spec.backends_of(check) {
                let mut selector = spec.selector(check, backend);
                selector.retain(|condition| condition.fact != Fact::FreeMemory);
                let wanted = plan.want(backend);
                if launches && !wanted.launch.contains(&selector) {
                    wanted.launch.push(selector);
                }
            }
        }
        plan
    }

    /// Lists every device of these backends.
    pub fn for_listing(names: &[String], launch: bool) -> Plan {
        let mut plan = Plan::default();
        for name in names {
            plan.want(name).launch = if launch { vec![Vec::new()] } else { Vec::new() };
        }
        plan
    }

    fn want(&mut self, name: &str) -> &mut Wanted {
        let at = self.backends.iter().position(|wanted| wanted.name == name).unwrap_or_else(|| {
            self.backends.push(Wanted { name: name.to_owned(), launch: Vec::new() });
            self.backends.len() - 1
        });
        &mut self.backends[at]
    }
}
