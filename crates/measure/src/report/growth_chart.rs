//! The time of each variant of a workload against its size, on logarithmic axes.

use parqtune_text::units::{count, seconds};
use serde::Serialize;

use crate::{Role, Workload};

/// Positions are percentages of the plot, from its left and its top.
#[derive(Serialize)]
pub(super) struct GrowthChart {
    family: String,
    curves: Vec<Curve>,
    size_ticks: Vec<(f64, String)>,
    time_ticks: Vec<(f64, String)>,
}

#[derive(Serialize)]
struct Curve {
    name: String,
    role: Role,
    points: Vec<[f64; 2]>,
}

/// The time per input row shows growth as a slope: a linear algorithm is level.
fn get_seconds_per_row(workload: &Workload, variant_name: &str) -> Option<f64> {
    let variant = workload.variants.iter().find(|variant| variant.name == variant_name)?;
    let seconds_per_row = variant.wall_seconds? / workload.rows as f64;
    seconds_per_row.is_normal().then_some(seconds_per_row)
}

impl GrowthChart {
    const MIN_SIZE_COUNT: usize = 3;

    /// Returns the chart of one family's `workloads`, which are in ascending order of size, if enough
    /// sizes were timed.
    pub fn new(workloads: &[Workload]) -> Option<Self> {
        let mut curves = Vec::new();
        for variant in &workloads[0].variants {
            let get_point = |workload: &Workload| {
                Some([workload.size? as f64, get_seconds_per_row(workload, &variant.name)?])
            };
            let points = workloads.iter().filter_map(get_point).collect();
            curves.push(Curve { name: variant.name.clone(), role: variant.role, points });
        }
        let ours = curves.iter().find(|curve| curve.role == Role::After)?;
        let sizes = Vec::from_iter(ours.points.iter().map(|&[size, _]| size));
        if sizes.len() < Self::MIN_SIZE_COUNT {
            return None;
        }
        let size_span = (sizes[sizes.len() - 1] / sizes[0]).ln();
        let to_x = |size: f64| 100.0 * (size / sizes[0]).ln() / size_span;
        let log_times = curves.iter().flat_map(|curve| &curve.points).map(|[_, time]| time.log10());
        let min_exponent = log_times.clone().fold(f64::INFINITY, f64::min).floor();
        let max_exponent = log_times.fold(min_exponent + 1.0, f64::max).ceil();
        let to_y =
            |time: f64| 100.0 * (max_exponent - time.log10()) / (max_exponent - min_exponent);
        for point in curves.iter_mut().flat_map(|curve| &mut curve.points) {
            *point = [to_x(point[0]), to_y(point[1])];
        }
        let times =
            (min_exponent as i32..=max_exponent as i32).map(|exponent| 10f64.powi(exponent));
        Some(Self {
            family: workloads[0].family.clone(),
            curves,
            size_ticks: sizes.iter().map(|&size| (to_x(size), count(size as u64))).collect(),
            time_ticks: times.map(|time| (to_y(time), seconds(time))).collect(),
        })
    }
}
