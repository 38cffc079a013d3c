//! Two saved records, side by side.

use crate::{RecordError, Role, Run, Variant, Verdict, Workload};

impl Run {
    /// This record's own side beside that of `base`. The two were not measured in paired rounds, so
    /// the result has counts and outputs, and no speed verdict.
    ///
    /// # Errors
    ///
    /// If the records differ in identity. Dependency versions may differ between two revisions.
    pub fn beside(mut self, base: &Self) -> Result<Self, RecordError> {
        let refuse = |field| Err(RecordError::NotComparable { field });
        if let Some(field) = base.identity.mismatch(&self.identity) {
            return refuse(field);
        }
        let changes = self.identity.dependency_changes(&base.identity.dependencies);
        if let Some(change) = changes.first().filter(|_| self.revision == base.revision) {
            return refuse(format!("dependencies ({change})"));
        }
        self.notes =
            changes.into_iter().map(|change| format!("A dependency differs: {change}.")).collect();
        for (run, other, side) in [(base, &self, "first"), (&self, base, "second")]
            .map(|(a, b, side)| (a.names(), b.names(), side))
        {
            self.notes.extend(
                run.iter()
                    .filter(|name| !other.contains(name))
                    .map(|name| format!("Only the {side} record has {name}.")),
            );
        }
        for workload in &mut self.workloads {
            workload.variants.retain(|variant| variant.role == Role::After);
            let Some(old) = base.workloads.iter().find(|old| old.name == workload.name) else {
                continue;
            };
            let fields = |w: &Workload| {
                [
                    ("settings_hash", w.settings_hash.clone()),
                    ("fixture_id and input_sha256", w.fixture_id.clone()),
                ]
            };
            if let Some(((field, _), _)) =
                fields(old).into_iter().zip(fields(workload)).find(|(a, b)| a != b)
            {
                return refuse(format!("{field} of {}", workload.name));
            }
            workload.failure = workload.failure.take().or(old.failure.clone());
            let renamed = |old: &Variant| Variant {
                name: "first record".into(),
                role: Role::Revision,
                ..old.clone()
            };
            workload.variants.extend(old.variant(Role::After).map(renamed));
        }
        if !self.names().iter().any(|name| base.names().contains(name)) {
            return refuse("every workload".into());
        }
        self.regressions.clear();
        self.conclude();
        for comparison in self.comparisons.iter_mut().filter(|c| c.verdict != Verdict::Withheld) {
            (comparison.speedup, comparison.interval, comparison.verdict) =
                (None, None, Verdict::Inconclusive);
            comparison.suggested_flags = None;
        }
        self.notes
            .push("Saved records are not paired rounds, so their times get no verdict.".into());
        Ok(self)
    }

    fn names(&self) -> Vec<String> {
        self.workloads.iter().map(|workload| workload.name.clone()).collect()
    }
}
