//! Writes the second phase as PDDL, for other planners and validators.
//!
//! PDDL ignores letter case and allows few characters, so every name is mapped to one of its own.
//! Comments give the original of each name that changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use anyhow::Context;

use super::fact::{Facts, Pattern, Term};
use super::model::Problem;
use super::plan::{Instance, Plan};

pub const FILES: [&str; 3] = ["domain.pddl", "problem.pddl", "plan.txt"];

/// Words that PDDL or its readers give a meaning.
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "all", "always", "always-within", "and", "assign", "at", "at-most-once", "decrease", "define",
    "domain", "either", "end", "exists", "false", "forall", "hold-after", "hold-during", "imply",
    "increase", "is-violated", "maximize", "minimize", "not", "number", "object", "oneof", "or", "over",
    "preference", "problem", "scale-down", "scale-up", "sometime", "sometime-after", "sometime-before",
    "start", "total-cost", "total-time", "true", "undefined", "unknown", "when", "within",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Category {
    Predicate,
    Action,
    Object,
    Parameter,
}

/// Some readers want predicates, actions and objects to differ too, so all share one set of names.
#[derive(Default)]
struct Names {
    given: BTreeMap<(Category, String), String>,
    taken: BTreeSet<String>,
    /// How many names have asked for each stem.
    asked: BTreeMap<String, usize>,
}

impl Names {
    fn of(&mut self, category: Category, original: &str) -> String {
        let key = (category, original.to_owned());
        if let Some(name) = self.given.get(&key) {
            return name.clone();
        }
        let fit = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let mut stem = original.chars().map(fit).collect::<String>().to_ascii_lowercase();
        if !stem.starts_with(|c: char| c.is_ascii_alphabetic()) || KEYWORDS.contains(&&*stem) {
            stem.insert_str(0, "x-");
        }
        if category == Category::Parameter {
            stem.insert(0, '?');
        }
        let asked = self.asked.entry(stem.clone()).or_default();
        loop {
            *asked += 1;
            let name = if *asked == 1 { stem.clone() } else { format!("{stem}-{asked}") };
            if self.taken.insert(name.clone()) {
                self.given.insert(key, name.clone());
                return name;
            }
        }
    }

    fn atom(&mut self, category: Category, pattern: &Pattern) -> String {
        let mut words = vec![self.of(category, &pattern.name)];
        words.extend(pattern.args.iter().map(|term| match term {
            Term::Value(value) => self.of(Category::Object, value),
            Term::Parameter(name) => self.of(Category::Parameter, name),
        }));
        format!("({})", words.join(" "))
    }

    fn facts(&mut self, facts: &Facts) -> String {
        let atoms = facts.iter().map(|fact| self.atom(Category::Predicate, &fact.into()));
        atoms.map(|atom| format!("\n    {atom}")).collect()
    }

    fn objects(&self) -> BTreeSet<String> {
        let objects = self.given.iter().filter(|((category, _), _)| *category == Category::Object);
        objects.map(|(_, name)| name.clone()).collect()
    }

    fn legend(&self, categories: &[Category]) -> String {
        let listed = self.given.iter().filter(|((category, _), _)| categories.contains(category));
        let changed = listed.filter(|((_, was), name)| was != *name);
        let lines = changed.map(|((_, was), name)| (name, was.escape_default()));
        lines.map(|(name, was)| format!("; {name} is \"{was}\"\n")).collect()
    }
}

/// Writes `domain.pddl`, `problem.pddl` and, if there is a plan, `plan.txt` into `folder`.
pub fn write(folder: &Path, problem: &Problem, plan: Option<&Plan>) -> anyhow::Result<()> {
    let mut names = Names::default();
    let domain = domain(problem, &mut names)?;
    let constants = names.objects();
    let (start, goal) = (names.facts(problem.facts), names.facts(problem.goal));
    let objects: String =
        names.objects().difference(&constants).map(|name| format!(" {name}")).collect();
    let legend = names.legend(&[Category::Object]);
    let task = format!(
        "{legend}(define (problem goal-of-playbook)\n  (:domain playbook)\n  (:objects{objects})\n  \
         (:init{start})\n  (:goal (and{goal})))\n"
    );
    let step = |step: &Instance| {
        let name = step.action(problem.playbook).name.clone();
        let args = step.values.iter().cloned().map(Term::Value).collect();
        names.atom(Category::Action, &Pattern { name, args }) + "\n"
    };
    let steps = plan.map(|plan| plan.actions().map(step).collect::<String>());

    let save = || {
        let [domain_path, task_path, path] = FILES.map(|file| folder.join(file));
        std::fs::write(domain_path, domain)?;
        std::fs::write(task_path, task)?;
        match steps {
            Some(steps) => std::fs::write(path, steps),
            // The plan of an earlier run would be mistaken for this run's.
            None if path.exists() => std::fs::remove_file(path),
            None => Ok(()),
        }
    };
    save().with_context(|| format!("cannot write PDDL into {}", folder.display()))
}

fn domain(problem: &Problem, names: &mut Names) -> Result<String, std::fmt::Error> {
    let mut body = String::from("  (:predicates");
    for (name, &arity) in &problem.playbook.arities {
        let places: String = (1..=arity).map(|place| format!(" ?v{place}")).collect();
        write!(body, "\n    ({}{places})", names.of(Category::Predicate, name))?;
    }
    body.push(')');
    for action in &problem.playbook.actions {
        let name = names.of(Category::Action, &action.name);
        let parameters = action.parameters.iter().map(|name| names.of(Category::Parameter, name));
        let parameters = parameters.collect::<Vec<_>>().join(" ");
        let mut list = |patterns: &[Pattern], before: &str, after: &str| -> String {
            let atoms = patterns.iter().map(|pattern| names.atom(Category::Predicate, pattern));
            atoms.map(|atom| format!(" {before}{atom}{after}")).collect()
        };
        let (needs, gives) = (list(&action.needs, "", ""), list(&action.gives, "", ""));
        let removes = list(&action.removes, "(not ", ")");
        write!(body, "\n  (:action {name}\n    :parameters ({parameters})")?;
        write!(body, "\n    :precondition (and{needs})\n    :effect (and{gives}{removes}))")?;
    }
    let mut text = names.legend(&[Category::Predicate, Category::Action]);
    text += "(define (domain playbook)\n  (:requirements :strips)\n";
    let constants = Vec::from_iter(names.objects());
    if !constants.is_empty() {
        writeln!(text, "  (:constants {})", constants.join(" "))?;
    }
    Ok(format!("{text}{body})\n"))
}
