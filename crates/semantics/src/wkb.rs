//! The bounding box and the geometry types of well-known binary (ISO WKB) values.

use std::collections::BTreeSet;

/// Deeper collections are treated as malformed.
const MAX_COLLECTION_DEPTH: usize = 64;

/// A type code is a base type, plus this much for Z, twice for M and three times for both.
pub(crate) const DIMENSION_MULTIPLIER: u32 = 1000;

/// What a set of geometries covers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GeometryExtent {
    /// The minimum and maximum of X, Y, Z and M, where some geometry has that coordinate.
    pub ranges: [Option<[f64; 2]>; 4],
    /// The ISO WKB type codes, without those of the members of collections.
    pub type_codes: BTreeSet<u32>,
}

struct WkbReader<'a> {
    bytes: &'a [u8],
    is_little_endian: bool,
}

impl WkbReader<'_> {
    fn read_little_endian<const WIDTH: usize>(&mut self) -> Option<[u8; WIDTH]> {
        let mut value: [u8; WIDTH] = self.bytes.split_off(..WIDTH)?.try_into().ok()?;
        if !self.is_little_endian {
            value.reverse();
        }
        Some(value)
    }

    fn read_u32(&mut self) -> Option<u32> {
        self.read_little_endian().map(u32::from_le_bytes)
    }
}

impl GeometryExtent {
    /// Returns the extent of `geometries`, or `None` if one is not ISO WKB.
    pub fn from_wkb<'a>(geometries: impl IntoIterator<Item = &'a [u8]>) -> Option<Self> {
        let mut extent = Self::default();
        for bytes in geometries {
            let type_code =
                extent.add_geometry(&mut WkbReader { bytes, is_little_endian: true }, 0)?;
            extent.type_codes.insert(type_code);
        }
        Some(extent)
    }

    /// Extends this extent to cover `other`.
    pub fn merge(&mut self, other: &Self) {
        self.type_codes.extend(&other.type_codes);
        for (axis, range) in other.ranges.iter().enumerate() {
            for &coordinate in range.iter().flatten() {
                self.add_coordinate(axis, coordinate);
            }
        }
    }

    fn add_coordinate(&mut self, axis: usize, coordinate: f64) {
        // An empty point has NaN coordinates.
        if !coordinate.is_nan() {
            let [min, max] = self.ranges[axis].unwrap_or([coordinate; 2]);
            self.ranges[axis] = Some([min.min(coordinate), max.max(coordinate)]);
        }
    }

    fn add_points(&mut self, reader: &mut WkbReader, axes: &[usize], count: u32) -> Option<()> {
        for _ in 0..count {
            for &axis in axes {
                self.add_coordinate(axis, f64::from_le_bytes(reader.read_little_endian()?));
            }
        }
        Some(())
    }

    /// Reads one geometry, and returns its type code.
    fn add_geometry(&mut self, reader: &mut WkbReader, depth: usize) -> Option<u32> {
        const POINT: u32 = 1;
        const LINE_STRING: u32 = 2;
        const POLYGON: u32 = 3;
        const MULTI_POINT: u32 = 4;
        const GEOMETRY_COLLECTION: u32 = 7;
        reader.is_little_endian = *reader.bytes.split_off_first()? == 1;
        let type_code = reader.read_u32()?;
        let axes: &[usize] = match type_code / DIMENSION_MULTIPLIER {
            0 => &[0, 1],
            1 => &[0, 1, 2],
            2 => &[0, 1, 3],
            3 => &[0, 1, 2, 3],
            _ => return None,
        };
        match type_code % DIMENSION_MULTIPLIER {
            POINT => self.add_points(reader, axes, 1)?,
            LINE_STRING => {
                let point_count = reader.read_u32()?;
                self.add_points(reader, axes, point_count)?;
            }
            POLYGON => {
                for _ring in 0..reader.read_u32()? {
                    let point_count = reader.read_u32()?;
                    self.add_points(reader, axes, point_count)?;
                }
            }
            MULTI_POINT..=GEOMETRY_COLLECTION if depth < MAX_COLLECTION_DEPTH => {
                for _member in 0..reader.read_u32()? {
                    self.add_geometry(reader, depth + 1)?;
                }
            }
            _ => return None,
        }
        Some(type_code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn collections_mix_byte_orders_and_dimensions() {
        let mut wkb = vec![1, 7, 0, 0, 0, 2, 0, 0, 0];
        wkb.extend([0, 0, 0, 0x03, 0xe9]); // A big-endian Point Z.
        wkb.extend([1.0, -2.0, 3.0].map(f64::to_be_bytes).concat());
        wkb.extend([1, 3, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0]); // A polygon with one ring of two points.
        wkb.extend([0.0, 5.0, 4.0, f64::NAN].map(f64::to_le_bytes).concat());
        let extent = GeometryExtent::from_wkb([&wkb[..]]).unwrap();
        assert_eq!(extent.ranges, [Some([0.0, 4.0]), Some([-2.0, 5.0]), Some([3.0, 3.0]), None]);
        assert_eq!(extent.type_codes, BTreeSet::from([7]));
        for length in 0..wkb.len() {
            assert_eq!(GeometryExtent::from_wkb([&wkb[..length]]), None);
        }
    }
}
