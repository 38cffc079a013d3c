//! Any text as a predicate on columns of many types. What binds must prune soundly.

#![no_main]

use arrow_schema::DataType::*;
use arrow_schema::{Field, Schema, TimeUnit};
use parqtune_prune::{Bounds, Filter, Matches, Node, Predicate, Summary, Value};

libfuzzer_sys::fuzz_target!(|sql: &str| {
    let zoned = Timestamp(TimeUnit::Nanosecond, Some("+05:30".into()));
    let types = [
        Int8,
        UInt64,
        Float32,
        Decimal128(9, 2),
        Decimal256(60, 30),
        Utf8,
        FixedSizeBinary(16),
        Boolean,
        Date32,
        zoned,
        Time64(TimeUnit::Microsecond),
    ];
    let schema = Schema::new(Vec::from_iter(
        types.into_iter().zip('a'..).map(|(of, name)| Field::new(name, of, true)),
    ));
    let Ok(filter) = sql.parse().and_then(|predicate: Predicate| Filter::bind(&predicate, &schema))
    else {
        return;
    };
    let Node::Term(term) = filter.root() else { return };
    let data_type = &filter.columns()[term.column()].data_type;
    for value in term.ranges().into_iter().flat_map(|range| [range.start, range.end]).flatten() {
        if matches!(value, Value::Float(value) if value.is_nan()) {
            continue;
        }
        let only = Summary {
            min: Some(value),
            max: Some(value),
            null_count: Some(0),
            nan_count: Some(0),
            row_count: None,
        };
        let wrong = if term.passes(value) { Matches::NoRow } else { Matches::EveryRow };
        assert_ne!(term.prune(&Bounds::new(data_type, [only])).get(0), wrong, "{value:?}");
    }
});
