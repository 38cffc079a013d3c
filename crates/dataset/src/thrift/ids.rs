//! Field ids from parquet.thrift, in one module for each struct or union.

pub mod file_meta_data {
    pub const VERSION: i64 = 1;
    pub const SCHEMA: i64 = 2;
    pub const NUM_ROWS: i64 = 3;
    pub const ROW_GROUPS: i64 = 4;
    pub const KEY_VALUE_METADATA: i64 = 5;
    pub const CREATED_BY: i64 = 6;
    pub const COLUMN_ORDERS: i64 = 7;
}

pub mod key_value {
    pub const KEY: i64 = 1;
    pub const VALUE: i64 = 2;
}

pub mod column_order {
    /// An id that the format does not assign.
    pub const UNKNOWN: i64 = i16::MAX as i64;
}

pub mod schema_element {
    pub const TYPE: i64 = 1;
    pub const TYPE_LENGTH: i64 = 2;
    pub const REPETITION_TYPE: i64 = 3;
    pub const NAME: i64 = 4;
    pub const NUM_CHILDREN: i64 = 5;
    pub const CONVERTED_TYPE: i64 = 6;
    pub const SCALE: i64 = 7;
    pub const PRECISION: i64 = 8;
    pub const FIELD_ID: i64 = 9;
    pub const LOGICAL_TYPE: i64 = 10;
}

pub mod logical_type {
    pub const MAP: i64 = 2;
    pub const LIST: i64 = 3;
    pub const DECIMAL: i64 = 5;
    pub const VARIANT: i64 = 16;
}

pub mod decimal_type {
    pub const SCALE: i64 = 1;
    pub const PRECISION: i64 = 2;
}

pub mod row_group {
    pub const COLUMNS: i64 = 1;
    pub const TOTAL_BYTE_SIZE: i64 = 2;
    pub const NUM_ROWS: i64 = 3;
    pub const SORTING_COLUMNS: i64 = 4;
}

pub mod sorting_column {
    pub const COLUMN_IDX: i64 = 1;
    pub const DESCENDING: i64 = 2;
    pub const NULLS_FIRST: i64 = 3;
}

pub mod column_chunk {
    pub const FILE_PATH: i64 = 1;
    pub const FILE_OFFSET: i64 = 2;
    pub const META_DATA: i64 = 3;
    pub const OFFSET_INDEX_OFFSET: i64 = 4;
    pub const OFFSET_INDEX_LENGTH: i64 = 5;
    pub const COLUMN_INDEX_OFFSET: i64 = 6;
    pub const COLUMN_INDEX_LENGTH: i64 = 7;
}

pub mod column_meta_data {
    pub const TYPE: i64 = 1;
    pub const ENCODINGS: i64 = 2;
    pub const CODEC: i64 = 4;
    pub const NUM_VALUES: i64 = 5;
    pub const TOTAL_UNCOMPRESSED_SIZE: i64 = 6;
    pub const TOTAL_COMPRESSED_SIZE: i64 = 7;
    pub const KEY_VALUE_METADATA: i64 = 8;
    pub const DATA_PAGE_OFFSET: i64 = 9;
    pub const DICTIONARY_PAGE_OFFSET: i64 = 11;
    pub const STATISTICS: i64 = 12;
    pub const ENCODING_STATS: i64 = 13;
    pub const BLOOM_FILTER_OFFSET: i64 = 14;
    pub const BLOOM_FILTER_LENGTH: i64 = 15;
    pub const GEOSPATIAL_STATISTICS: i64 = 17;
}

pub mod geospatial_statistics {
    pub const BBOX: i64 = 1;
    pub const GEOSPATIAL_TYPES: i64 = 2;
}

pub mod page_encoding_stats {
    pub const PAGE_TYPE: i64 = 1;
    pub const ENCODING: i64 = 2;
    pub const COUNT: i64 = 3;
}

pub mod statistics {
    pub const MAX: i64 = 1;
    pub const MIN: i64 = 2;
    pub const NULL_COUNT: i64 = 3;
    pub const MAX_VALUE: i64 = 5;
    pub const MIN_VALUE: i64 = 6;
    pub const IS_MAX_VALUE_EXACT: i64 = 7;
    pub const IS_MIN_VALUE_EXACT: i64 = 8;
    pub const NAN_COUNT: i64 = 9;
}
