//! Reads values in D-Bus's wire format. `None` means that they are malformed.

/// The specification's limit on nested containers.
const MAX_DEPTH: usize = 64;

#[derive(Clone)]
pub struct Reader<'a> {
    /// From the start of the message, to which values are aligned.
    bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Reader<'a> {
    pub fn at(bytes: &'a [u8], position: usize) -> Self {
        Reader { bytes, position }
    }

    pub fn align(&mut self, size: usize) {
        self.position = self.position.next_multiple_of(size);
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.position..)?.get(..length)?;
        self.position += length;
        Some(taken)
    }

    pub fn byte(&mut self) -> Option<u8> {
        Some(self.take(1)?[0])
    }

    pub fn number(&mut self) -> Option<u32> {
        self.align(4);
        let bytes = self.take(4)?.try_into().ok()?;
        match self.bytes[0] {
            b'l' => Some(u32::from_le_bytes(bytes)),
            b'B' => Some(u32::from_be_bytes(bytes)),
            _ => None,
        }
    }

    pub fn string(&mut self) -> Option<&'a str> {
        self.number().and_then(|length| self.text(length as usize))
    }

    pub fn signature(&mut self) -> Option<&'a str> {
        self.byte().and_then(|length| self.text(length.into()))
    }

    fn text(&mut self, length: usize) -> Option<&'a str> {
        str::from_utf8(self.take(length + 1)?.strip_suffix(b"\0")?).ok().filter(|text| !text.contains('\0'))
    }

    /// Calls `read` at the start of each element of an array of structures.
    pub fn each_structure(&mut self, mut read: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        let length = self.number()? as usize;
        self.align(8);
        let end = self.position + length;
        while self.position < end {
            self.align(8);
            read(self)?;
        }
        (self.position == end).then_some(())
    }

    pub fn skip_variant(&mut self) -> Option<()> {
        self.skip(&mut &b"v"[..], 0)
    }

    /// Passes over one value, and its part of the signature.
    fn skip(&mut self, signature: &mut &[u8], depth: usize) -> Option<()> {
        let whole = signature.split_off(..type_length(signature).filter(|_| depth < MAX_DEPTH)?)?;
        self.align(alignment(whole[0]));
        match whole {
            b"s" | b"o" => self.string().map(drop),
            b"g" => self.signature().map(drop),
            b"v" => {
                let mut inner = self.signature()?.as_bytes();
                self.skip(&mut inner, depth + 1).filter(|()| inner.is_empty())
            }
            [b'a', element, ..] => {
                let length = self.number()?;
                self.align(alignment(*element));
                self.take(length as usize).map(drop)
            }
            [b'(', members @ .., b')'] => {
                let mut members = members;
                while !members.is_empty() {
                    self.skip(&mut members, depth + 1)?;
                }
                Some(())
            }
            [code] if b"ybnqiuxtdh".contains(code) => self.take(alignment(*code)).map(drop),
            _ => None,
        }
    }
}

/// Of the first complete type in a signature.
fn type_length(signature: &[u8]) -> Option<usize> {
    let mut open = 0;
    let is_last = |code: &u8| {
        open += i32::from(b"({".contains(code)) - i32::from(b")}".contains(code));
        open == 0 && *code != b'a'
    };
    signature.iter().position(is_last).map(|last| last + 1)
}

fn alignment(code: u8) -> usize {
    match code {
        b'y' | b'g' | b'v' => 1,
        b'n' | b'q' => 2,
        b'x' | b't' | b'd' | b'(' | b'{' => 8,
        _ => 4,
    }
}
