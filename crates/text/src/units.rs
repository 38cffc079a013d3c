//! Figures as people read them.

/// Three significant digits, or two from 0.001 to 1.
pub fn rounded(value: f64) -> String {
    let limits: &[f64] = if value == 0.0 { &[1.0; 2] } else { &[99.95, 9.995, 0.0995, 0.00995] };
    let decimals = limits.iter().filter(|&&limit| value.abs() < limit).count();
    format!("{value:.decimals$}")
}

fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    format!("{} {}", rounded(value), units[unit])
}

/// Such as `12.3 ms`.
pub fn seconds(seconds: f64) -> String {
    scaled(seconds * 1e9, &["ns", "µs", "ms", "s"])
}

/// Such as `4.10 MB`, in powers of 1,000.
pub fn bytes(bytes: u64) -> String {
    if bytes < 1000 {
        format!("{bytes} B")
    } else {
        scaled(bytes as f64, &["B", "kB", "MB", "GB", "TB"])
    }
}

/// Such as `1,048,576`.
pub fn count(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}
