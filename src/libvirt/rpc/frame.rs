use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};

use super::{Decode, Encode};

const PROGRAM: u32 = 0x2000_8086;
const VERSION: u32 = 1;
/// With the length, which counts itself.
const HEADER: usize = 28;
/// libvirt's own limit.
const LONGEST: usize = (32 << 20) + 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
pub enum Kind {
    Call = 0,
    Reply = 1,
    Event = 2,
    Stream = 3,
    /// A stretch of zeros in a stream.
    Hole = 6,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
pub enum Status {
    Ok = 0,
    Error = 1,
    Continue = 2,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub procedure: u32,
    pub(super) kind: Kind,
    pub(super) serial: u32,
    pub(super) status: Status,
    pub body: Vec<u8>,
}

impl Frame {
    pub(super) fn bytes(&self) -> Vec<u8> {
        let length = (HEADER + self.body.len()) as u32;
        let routing = (self.procedure, self.kind as u32, self.serial, self.status as u32);
        let mut bytes = ((length, PROGRAM, VERSION), routing).encoded();
        bytes.extend(&self.body);
        bytes
    }

    /// The bytes with which a daemon grants this call.
    #[cfg(test)]
    pub fn answer(self, body: Vec<u8>) -> Vec<u8> {
        Self { kind: Kind::Reply, body, ..self }.bytes()
    }

    /// Passes over the frames of other programs, such as keep-alives.
    pub async fn read(input: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let garbled = || io::Error::new(io::ErrorKind::InvalidData, "what it sent is not libvirt's protocol");
        loop {
            let length = input.read_u32().await? as usize;
            if !(HEADER..=LONGEST).contains(&length) {
                return Err(garbled());
            }
            let (mut header, mut body) = ([0; HEADER - 4], vec![0; length - HEADER]);
            input.read_exact(&mut header).await?;
            input.read_exact(&mut body).await?;
            let (program, (procedure, kind, serial, status)): ((u32, u32), (u32, u32, u32, u32)) =
                Decode::decode(&mut &header[..]).ok_or_else(garbled)?;
            if program == (PROGRAM, VERSION) {
                let kind = Kind::from_repr(kind as usize).ok_or_else(garbled)?;
                let status = Status::from_repr(status as usize).ok_or_else(garbled)?;
                return Ok(Self { procedure, kind, serial, status, body });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::fuzz::{Parser, assert_drawable, try_mangled};

    fn read(mut bytes: &[u8]) -> Result<Frame, io::ErrorKind> {
        Frame::read(&mut bytes).now_or_never().unwrap().map_err(|why| why.kind())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_frame_reads_back_past_a_keep_alive(procedure: u32, serial: u32, body: Vec<u8>, cut: prop::sample::Index) {
            let frame = Frame { procedure, kind: Kind::Stream, serial, status: Status::Continue, body };
            let bytes = [((28u32, 0x6b65_6570u32, 1u32), (1u32, 2u32, 0u32, 0u32)).encoded(), frame.bytes()].concat();
            prop_assert_eq!(read(&bytes), Ok(frame));
            prop_assert_eq!(read(&bytes[..cut.index(bytes.len())]), Err(io::ErrorKind::UnexpectedEof));
        }

        #[test]
        fn a_length_out_of_bounds_is_refused_at_once(length in prop_oneof![0..28u32, LONGEST as u32 + 1..]) {
            prop_assert_eq!(read(&length.encoded()), Err(io::ErrorKind::InvalidData));
        }
    }

    const PARSERS: &[Parser] = &[Parser {
        name: "frame",
        samples: &[b"\0\0\0\x30\x20\0\x80\x86\0\0\0\x01\0\0\0\x17\0\0\0\x01\0\0\0\x07\0\0\0\x01\0\0\0\x2a\0\0\0\x0a\0\0\0\x01\0\0\0\x02no\0\0"],
        check: any_stream,
    }];

    fn any_stream(bytes: &[u8]) {
        let Ok(frame) = read(bytes) else { return };
        let written = frame.bytes();
        assert!(bytes.windows(written.len()).any(|sent| sent == written));
        assert_drawable(super::super::fault::of_body(&frame.body));
    }

    #[test]
    fn mangled_streams() {
        try_mangled(PARSERS);
    }
}
