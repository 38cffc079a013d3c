//! Samples a variant's stacks with pprof, and gives the frames readable names.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use parqtune_measure::protocol::Profile;

use super::Task;

pub(super) fn sample(task: &mut dyn Task) -> Result<Profile> {
    // No blocklist: the usual one drops samples in libc, and so hides `memcpy` and `memcmp`.
    let profiler = pprof::ProfilerGuardBuilder::default().frequency(997).build()?;
    let (start, mut runs) = (Instant::now(), 0u64);
    while start.elapsed() < Duration::from_secs(2) {
        // Doubling keeps the clock itself out of a short run's profile.
        let batch = 1 + runs / 8;
        (0..batch).try_for_each(|_| task.run())?;
        runs += batch;
    }
    let nanoseconds_per_run = start.elapsed().as_nanos() as f64 / runs as f64;
    let report = profiler.report().build()?;
    let sample_count: isize = report.data.values().sum();
    ensure!(sample_count > 0, "the profiler took no samples");

    let mut profile = Profile::new();
    for (stack, count) in &report.data {
        let names: Vec<_> = stack.frames.iter().flatten().map(|symbol| symbol.name()).collect();
        let inside = names
            .iter()
            .take_while(|name| !name.contains("::harness::"))
            .filter(|name| !is_plumbing(name));
        let mut frames: Vec<_> = inside.map(|name| readable(name)).collect();
        frames.dedup();
        frames.reverse();
        let stack = if frames.is_empty() { "harness".to_owned() } else { frames.join(";") };
        *profile.entry(stack).or_default() +=
            nanoseconds_per_run * *count as f64 / sample_count as f64;
    }
    Ok(profile)
}

/// Frames that only pass control along, or are too small to tell a reader anything.
fn is_plumbing(name: &str) -> bool {
    const PLUMBING: [&str; 14] = [
        "core::iter",
        "core::ops",
        "core::option",
        "core::result",
        "core::ptr",
        "core::num",
        "core::mem",
        "core::slice::index",
        "core::slice::iter",
        "core::core_arch",
        "core::hint",
        "fearless_simd",
        "backtrace::",
        "pprof::",
    ];
    PLUMBING.iter().any(|part| name.contains(part))
        || ["perf_signal_handler", "Unknown", "__restore_rt"].contains(&name)
}

/// `<a::b::Type<T> as c::Trait>::method::{{closure}}` becomes `a::Type::method`.
fn readable(name: &str) -> String {
    let (mut plain, mut depth, mut in_trait) = (String::new(), 0usize, false);
    // A leading `<` opens the type that a method belongs to, which is kept.
    let kept_depth = usize::from(name.starts_with('<'));
    for (index, char) in name.char_indices() {
        in_trait |= depth == kept_depth && name[index..].starts_with(" as ");
        match char {
            '<' => depth += 1,
            '>' if !name[..index].ends_with('-') => depth = depth.saturating_sub(1),
            _ if depth == 0 || (depth == kept_depth && !in_trait) => plain.push(char),
            _ => {}
        }
    }
    let parts: Vec<_> =
        plain.split("::").filter(|part| !part.is_empty() && !part.starts_with('{')).collect();
    let parts = match parts[..] {
        [package, .., owner, function] => vec![package, owner, function],
        _ => parts,
    };
    parts.join("::").replace(';', ",")
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_lose_their_generics_and_closures() {
        assert_eq!(
            super::readable("<a::b::Type<x::T> as c::Trait<U>>::method::{{closure}}"),
            "a::Type::method"
        );
        assert_eq!(super::readable("a::b::Type<T>::method"), "a::Type::method");
        assert_eq!(super::readable("memcpy"), "memcpy");
    }
}
