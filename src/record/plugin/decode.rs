//! How a block's last instruction passes control on.

#[derive(Clone, Copy, PartialEq)]
pub enum Guest {
    X86_64,
    AArch64,
}

/// Not a branch: QEMU also ends blocks at system calls, `rep` prefixes and page boundaries.
pub const PLAIN: u32 = 0;
pub const CONDITIONAL: u32 = 1;
/// A jump or call to a fixed address.
pub const DIRECT: u32 = 2;
pub const INDIRECT: u32 = 3;
pub const RETURN: u32 = 4;

/// The kind of the instruction at `address`, and its target if that is fixed, else 0.
pub fn ending(guest: Guest, address: u64, bytes: &[u8]) -> (u32, u64) {
    let (kind, distance) = match guest {
        Guest::X86_64 => x86_64(bytes),
        Guest::AArch64 => aarch64(bytes.try_into().map_or(0, u32::from_le_bytes)),
    };
    (kind, distance.map_or(0, |distance| address.wrapping_add_signed(distance)))
}

/// QEMU 7 lists an instruction that it gave up at a page boundary, with only its first bytes.
fn x86_64(bytes: &[u8]) -> (u32, Option<i64>) {
    let is_prefix =
        |byte| matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf2 | 0xf3);
    let prefixes = bytes.iter().take_while(|&&byte| is_prefix(byte)).count();
    let relative = |kind, distance: i32| (kind, Some(bytes.len() as i64 + i64::from(distance)));
    match bytes[prefixes..] {
        [0x70..=0x7f | 0xe0..=0xe3, a] => relative(CONDITIONAL, (a as i8).into()),
        [0x0f, 0x80..=0x8f, a, b, c, d] => relative(CONDITIONAL, i32::from_le_bytes([a, b, c, d])),
        [0xeb, a] => relative(DIRECT, (a as i8).into()),
        [0xe8 | 0xe9, a, b, c, d] => relative(DIRECT, i32::from_le_bytes([a, b, c, d])),
        [0xff, modrm, ..] if matches!(modrm >> 3 & 7, 2..=5) => (INDIRECT, None),
        [0xc3 | 0xcb | 0xcf] | [0xc2 | 0xca, _, _] => (RETURN, None),
        _ => (PLAIN, None),
    }
}

fn aarch64(word: u32) -> (u32, Option<i64>) {
    let field = |low: u32, bits: u32| {
        Some(4 * i64::from((word << (32 - low - bits)) as i32 >> (32 - bits)))
    };
    match word >> 24 {
        0x14..=0x17 | 0x94..=0x97 => (DIRECT, field(0, 26)),
        // B.cond, CBZ and CBNZ; then TBZ and TBNZ; then the compare-and-branch extension.
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => (CONDITIONAL, field(5, 19)),
        0x36 | 0x37 | 0xb6 | 0xb7 => (CONDITIONAL, field(5, 14)),
        0x74 | 0x75 | 0xf4 | 0xf5 => (CONDITIONAL, field(5, 9)),
        0xd6 if word >> 21 & 7 == 2 => (RETURN, None),
        0xd6 | 0xd7 => (INDIRECT, None),
        _ => (PLAIN, None),
    }
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 20_000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn x86_64_agrees_with_iced(bytes: [u8; 15]) {
            let address = 1 << 40;
            let decoded = Decoder::with_ip(64, &bytes, address, DecoderOptions::NONE).decode();
            let target = decoded.near_branch_target();
            let expected = match decoded.flow_control() {
                _ if decoded.is_invalid() || decoded.mnemonic() == Mnemonic::Xbegin => return Ok(()),
                FlowControl::ConditionalBranch => (CONDITIONAL, target),
                FlowControl::UnconditionalBranch | FlowControl::Call if target != 0 => (DIRECT, target),
                FlowControl::IndirectBranch | FlowControl::IndirectCall => (INDIRECT, 0),
                FlowControl::Return if !decoded.is_privileged() => (RETURN, 0),
                _ => (PLAIN, 0),
            };
            prop_assert_eq!(ending(Guest::X86_64, address, &bytes[..decoded.len()]), expected);
        }
    }

    #[test]
    fn aarch64_branches_have_their_targets() {
        for (word, expected) in [
            (0x17ff_fffe_u32, (DIRECT, 0xff8)),   // b .-8
            (0x9400_0004, (DIRECT, 0x1010)),      // bl .+16
            (0x54ff_ffe1, (CONDITIONAL, 0xffc)),  // b.ne .-4
            (0xb400_0040, (CONDITIONAL, 0x1008)), // cbz x0, .+8
            (0x37ff_ffc1, (CONDITIONAL, 0xff8)),  // tbnz w1, #31, .-8
            (0xd61f_0200, (INDIRECT, 0)),         // br x16
            (0xd73f_0822, (INDIRECT, 0)),         // blraa x1, x2
            (0xd65f_03c0, (RETURN, 0)),           // ret
            (0xd65f_0bff, (RETURN, 0)),           // retaa
            (0xd400_0001, (PLAIN, 0)),            // svc #0
        ] {
            assert_eq!(ending(Guest::AArch64, 0x1000, &word.to_le_bytes()), expected, "{word:x}");
        }
    }
}
