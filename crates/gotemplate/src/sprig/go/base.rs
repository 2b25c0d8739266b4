//! Base64 and base32 as Go reads them. Sprig returns the error's text as a result, so its offset must be Go's too.

const BASE32: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

#[derive(Debug, thiserror::Error)]
#[error("illegal base{base} data at input byte {offset}")]
pub(crate) struct Corrupt {
    base: u8,
    offset: usize,
}

/// Gathers groups of bits into bytes.
#[derive(Default)]
struct Bits {
    out: Vec<u8>,
    held: u16,
    count: u8,
}

impl Bits {
    fn push(&mut self, value: u8, width: u8) {
        self.held = self.held << width | u16::from(value);
        self.count += width;
        if self.count >= 8 {
            self.count -= 8;
            self.out.push((self.held >> self.count) as u8);
        }
    }
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

pub(crate) fn decode64(text: &[u8]) -> Result<Vec<u8>, Corrupt> {
    let corrupt = |offset| Err(Corrupt { base: 64, offset });
    let mut input = text.iter().copied().enumerate().filter(|(_, byte)| !is_line_end(*byte));
    let (mut bits, mut in_group) = (Bits::default(), 0);
    while let Some((at, byte)) = input.next() {
        let value = match byte {
            b'A'..=b'Z' => byte - b'A',
            b'a'..=b'z' => byte - b'a' + 26,
            b'0'..=b'9' => byte - b'0' + 52,
            b'+' => 62,
            b'/' => 63,
            b'=' if in_group >= 2 => {
                match (in_group == 2).then(|| input.next()) {
                    None | Some(Some((_, b'='))) => {}
                    Some(Some((at, _))) => return corrupt(at - 1),
                    Some(None) => return corrupt(text.len()),
                }
                return input.next().map_or(Ok(bits.out), |(at, _)| corrupt(at));
            }
            _ => return corrupt(at),
        };
        bits.push(value, 6);
        in_group = (in_group + 1) % 4;
    }
    if in_group == 0 { Ok(bits.out) } else { corrupt(text.len() - in_group) }
}

pub(crate) fn encode32(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for group in bytes.chunks(5) {
        let bits = group.iter().zip([32, 24, 16, 8, 0]).map(|(byte, shift)| usize::from(*byte) << shift).sum::<usize>();
        let digits = (0..(group.len() * 8).div_ceil(5)).filter_map(|place| BASE32.get(bits >> (35 - 5 * place) & 31));
        out.extend(digits.chain(std::iter::repeat(&b'=')).take(8));
    }
    out
}

/// Offsets do not count line ends, and a few bytes after the padding are ignored.
pub(crate) fn decode32(text: &[u8]) -> Result<Vec<u8>, Corrupt> {
    let corrupt = |offset| Err(Corrupt { base: 32, offset });
    let text: Vec<u8> = text.iter().copied().filter(|byte| !is_line_end(*byte)).collect();
    let mut bits = Bits::default();
    for (at, byte) in text.iter().enumerate() {
        let (in_group, after) = (at % 8, text.split_at(at + 1).1);
        if *byte == b'=' && in_group >= 2 && after.len() < 8 {
            let Some(padding) = after.get(..7 - in_group) else { return corrupt(text.len()) };
            return match padding.iter().position(|byte| *byte != b'=') {
                Some(wrong) => corrupt(at + wrong),
                None if in_group == 3 || in_group == 6 => corrupt(at),
                None => Ok(bits.out),
            };
        }
        let Some(value) = BASE32.iter().position(|digit| digit == byte) else { return corrupt(at) };
        bits.push(value as u8, 5);
    }
    if text.len().is_multiple_of(8) { Ok(bits.out) } else { corrupt(text.len() / 8 * 8) }
}
