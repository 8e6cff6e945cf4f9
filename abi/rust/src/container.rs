//! The columnar container: a header, a directory of entries, and their buffers.

use crate::{Error, Result, Values};

const MAGIC: &[u8] = b"MNTD";
const HEADER_SIZE: usize = 24;
const ENTRY_SIZE: usize = 32;
const U32: u8 = 1;
const I64: u8 = 2;
const BYTES: u8 = 3;
const UNKNOWN_LENGTH: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Key {
    pub section: u16,
    pub id: u16,
    pub field: i32,
}

struct Entry<Data> {
    key: Key,
    kind: u8,
    rows: usize,
    data: Data,
}

pub fn damaged(what: &str) -> Error {
    Error::Failed(format!("the request's columns are damaged: {what}"))
}

/// Reads a little-endian number. One too large for this target saturates, and so fits nowhere.
fn number(bytes: &[u8]) -> usize {
    let value = bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    value.try_into().unwrap_or(usize::MAX)
}

fn slice(data: &[u8], offset: usize, length: usize) -> Result<&[u8]> {
    let part = data.get(offset..).and_then(|rest| rest.get(..length));
    part.ok_or_else(|| damaged("a part lies outside the container"))
}

/// Reads columns. One that is absent reads as empty.
pub struct Reader<'a>(Vec<Entry<&'a [u8]>>);

impl<'a> Reader<'a> {
    pub fn new(data: &'a [u8]) -> Result<Self> {
        let header = slice(data, 0, HEADER_SIZE)?;
        let (start, step) = (number(&header[4..6]), number(&header[6..8]));
        if &header[..4] != MAGIC || step < ENTRY_SIZE || number(&header[16..24]) != data.len() {
            return Err(damaged("the header is wrong"));
        }
        let directory = slice(data, start, step.saturating_mul(number(&header[8..12])))?;
        let entries = directory.chunks(step).map(|entry| {
            let key = Key {
                section: number(&entry[..2]) as u16,
                id: number(&entry[2..4]) as u16,
                field: number(&entry[8..12]) as i32,
            };
            let data = slice(data, number(&entry[16..24]), number(&entry[24..32]))?;
            Ok(Entry { key, kind: entry[4], rows: number(&entry[12..16]), data })
        });
        entries.collect::<Result<_>>().map(Self)
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.0.iter().map(|entry| entry.key)
    }

    /// Returns a column's part of fixed width, and what follows it.
    fn find(&self, key: Key, kind: u8, width: usize) -> Result<(&'a [u8], &'a [u8])> {
        let Some(entry) = self.0.iter().find(|entry| entry.key == key) else {
            return Ok((&[], &[]));
        };
        let parts = entry.data.split_at_checked(entry.rows.saturating_mul(width));
        parts.filter(|_| entry.kind == kind).ok_or_else(|| damaged("a column is short, or of another type"))
    }

    pub fn ints(&self, key: Key) -> Result<Vec<i64>> {
        let (values, _) = self.find(key, I64, 8)?.0.as_chunks();
        Ok(values.iter().map(|&bytes| i64::from_le_bytes(bytes)).collect())
    }

    pub fn values(&self, key: Key) -> Result<Values> {
        let (lengths, data) = self.find(key, BYTES, 4)?;
        let mut end = 0usize;
        let spans = lengths.as_chunks().0.iter().map(|&bytes| {
            let length = Some(u32::from_le_bytes(bytes)).filter(|&n| n != UNKNOWN_LENGTH)?;
            let start = end;
            end = end.saturating_add(length as usize);
            Some(start..end)
        });
        let spans = spans.collect();
        Ok(Values { data: slice(data, 0, end)?.to_vec(), spans })
    }
}

#[derive(Default)]
pub struct Writer(Vec<Entry<Vec<u8>>>);

impl Writer {
    pub fn ints(&mut self, key: Key, values: impl Iterator<Item = i64>) {
        let data: Vec<u8> = values.flat_map(i64::to_le_bytes).collect();
        self.0.push(Entry { key, kind: I64, rows: data.len() / 8, data });
    }

    pub fn indexes<'a>(&mut self, key: Key, indexes: impl Iterator<Item = &'a usize>) {
        // Saturate, so that a wrong index cannot wrap into a valid one.
        let narrow = indexes.map(|&index| u32::try_from(index).unwrap_or(u32::MAX));
        let data: Vec<u8> = narrow.flat_map(u32::to_le_bytes).collect();
        self.0.push(Entry { key, kind: U32, rows: data.len() / 4, data });
    }

    pub fn values<B: AsRef<[u8]>>(&mut self, key: Key, values: impl Iterator<Item = Option<B>>) {
        let Values { data, spans } = values.collect();
        let lengths = spans.iter().map(|span| span.as_ref().map_or(UNKNOWN_LENGTH, |span| span.len() as u32));
        let data = lengths.flat_map(u32::to_le_bytes).chain(data).collect();
        self.0.push(Entry { key, kind: BYTES, rows: spans.len(), data });
    }

    pub fn finish(self) -> Vec<u8> {
        let padded = |entry: &Entry<Vec<u8>>| entry.data.len().next_multiple_of(8);
        let mut offset = HEADER_SIZE + ENTRY_SIZE * self.0.len();
        let total = offset + self.0.iter().map(padded).sum::<usize>();
        let mut out = Vec::with_capacity(total);
        out.extend(MAGIC);
        out.extend((HEADER_SIZE as u16).to_le_bytes());
        out.extend((ENTRY_SIZE as u16).to_le_bytes());
        out.extend((self.0.len() as u32).to_le_bytes());
        out.extend([0; 4]);
        out.extend((total as u64).to_le_bytes());
        for entry in &self.0 {
            out.extend(entry.key.section.to_le_bytes());
            out.extend(entry.key.id.to_le_bytes());
            out.extend([entry.kind, 0, 0, 0]);
            out.extend(entry.key.field.to_le_bytes());
            out.extend((entry.rows as u32).to_le_bytes());
            out.extend((offset as u64).to_le_bytes());
            out.extend((entry.data.len() as u64).to_le_bytes());
            offset += padded(entry);
        }
        for entry in self.0 {
            out.extend(entry.data);
            out.resize(out.len().next_multiple_of(8), 0);
        }
        out
    }
}
