//! Profiles against sorting every value.

use arrow_array::RecordBatch;
use fastrand::Rng;
use parqtune_benches::fixtures::files;
use parqtune_dataset::ParquetFile;
use parqtune_pages::Unpacked;
use parqtune_profile::{Processor, Scalar, Summary, profile};
use parqtune_prune::Value;

use crate::tables::{column, properties};

/// Every entry of the file's one leaf. `None` is a null.
fn entries(file: &ParquetFile) -> Vec<Option<Scalar>> {
    let (leaf, mut all) = (file.footer().leaves().remove(0).0, Vec::new());
    for group in file.footer().metadata().row_groups() {
        let mut pages = Unpacked::new(file.source(), group.column(0)).unwrap();
        while let Some(page) = pages.next_page().unwrap() {
            all.extend(
                page.indexes()
                    .map(|at| Some(leaf.stored.value(page.table.get(at?)).unwrap().into())),
            );
        }
    }
    all
}

fn check(summary: &Summary, entries: Vec<Option<Scalar>>) {
    let (entry_count, mut values): (_, Vec<_>) =
        (entries.len(), entries.into_iter().flatten().collect());
    assert_eq!(
        (summary.entries, summary.nulls),
        (entry_count as u64, (entry_count - values.len()) as u64)
    );
    values.retain(|value| !matches!(value.value(), Value::Float(value) if value.is_nan()));
    assert_eq!(summary.nans, summary.entries - summary.nulls - values.len() as u64);
    values.sort_by(|a, b| a.value().partial_cmp(&b.value()).unwrap());
    assert_eq!(
        summary.range,
        values.first().zip(values.last()).map(|(min, max)| [min.clone(), max.clone()])
    );

    let number = |value: &Scalar| match value.value() {
        Value::Int(value) => Some(value as f64),
        Value::UInt(value) => Some(value as f64),
        Value::Float(value) => Some(value).filter(|value| value.is_finite()),
        Value::Decimal(value) => value.to_string().parse().ok(),
        Value::Bytes(_) => None,
    };
    if let Some(numbers) =
        values.iter().map(number).collect::<Option<Vec<_>>>().filter(|numbers| numbers.len() > 1)
    {
        let mean = numbers.iter().sum::<f64>() / numbers.len() as f64;
        let variance = numbers.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
            / (numbers.len() - 1) as f64;
        assert!((summary.mean().unwrap() - mean).abs() <= 1e-9 * (mean.abs() + variance.sqrt()));
        assert!(
            (summary.variance().unwrap() - variance).abs()
                <= 1e-9 * (variance + 1e-9 * mean * mean)
        );
    }

    let runs: Vec<_> = values.chunk_by(|a, b| a == b).collect();
    assert!(
        (summary.distinct.estimate() - runs.len() as f64).abs() <= summary.distinct_error() + 1.0
    );
    for (share, quantile) in
        [0.1, 0.5, 0.9].into_iter().filter_map(|share| Some((share, summary.quantile(share)?)))
    {
        let [below, through] = [
            values.partition_point(|value| *value < quantile),
            values.partition_point(|value| *value <= quantile),
        ];
        let [below, through] = [below, through].map(|count| count as f64 / values.len() as f64);
        assert!(below - summary.rank_error() <= share && share <= through + summary.rank_error());
    }
    for run in runs {
        let at_least = summary.frequent.lower_bound(&run[0]);
        assert!((at_least..=at_least + summary.frequency_error()).contains(&(run.len() as u64)));
    }
}

#[test]
fn exact_results_are_exact_at_any_thread_count_and_sketches_keep_their_word() {
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..100 {
        let (rng, path) = (&mut Rng::with_seed(seed), folder.path().join("file"));
        let rows = [300_000, 30_000].get(seed as usize % 50).copied().unwrap_or(rng.usize(1..2000));
        let table = RecordBatch::try_from_iter([("c", column(rng, rows))]).unwrap();
        files::write(&path, properties(rng, rows, &table), [Ok(table)].into_iter()).unwrap();
        let [one, three] = [1, 3].map(|threads| {
            profile(&[&path], &Processor::ALL, threads).unwrap().columns.remove(0).summary
        });
        let exact = |summary: &Summary| {
            format!("{:?}", (summary.entries, &summary.range, summary.sum(), summary.variance()))
        };
        println!("seed {seed}");
        assert_eq!(exact(&one), exact(&three));
        check(&one, entries(&ParquetFile::open(&path).unwrap()));
    }
}
