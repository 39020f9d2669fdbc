//! For a round of fuzzing, set PROPTEST_CASES and PROPTEST_RNG_SEED.

use proptest::prelude::*;
use proptest::sample::Index;

use super::*;

proptest! {
    #[test]
    fn cuts_repeats_and_reordering_change_nothing(
        which in 0..4_usize,
        moves in prop::collection::vec((1..40_usize, any::<bool>(), any::<bool>()), 1..20),
    ) {
        let (script, mut stack) = (&scripts::all()[which], Stack::default());
        let (mut wire, mut moves) = (stack.open(2, 3), moves.iter().cycle());
        for (side, bytes) in script {
            let (mut packets, mut rest) = (Vec::new(), &bytes[..]);
            while let Some(&(size, repeats, overtakes)) = moves.next().filter(|_| !rest.is_empty()) {
                let packet = wire.packet(*side, '.', rest.split_off(..size.min(rest.len())).unwrap());
                packets.extend(repeats.then(|| packet.clone()));
                packets.insert(packets.len().saturating_sub(2 * usize::from(overtakes)), packet);
            }
            packets.iter().for_each(|packet| stack.read(packet));
        }
        prop_assert_eq!(stack.lines(), lines_of(script));
    }

    #[test]
    fn damage_to_one_connection_stays_there(
        which in 0..4_usize,
        from_start in any::<bool>(),
        harms in prop::collection::vec((any::<(Index, Index, u8)>(), 0..4), 1..8),
    ) {
        let mut script = scripts::all()[which].clone();
        for ((turn, place, byte), how) in harms {
            let bytes = &mut turn.get_mut(&mut script).1;
            let at = place.index(bytes.len());
            match how {
                0 => bytes.truncate(at + 1),
                1 => bytes.insert(at, byte),
                2 => bytes[at] = [0, 0xff, 0xfe, 0xfb][byte as usize % 4],
                _ => bytes[at] = byte,
            }
        }
        let mut stack = Stack::default();
        let mut wire = if from_start { stack.open(2, 3) } else { Wire::new(2, 3, 9999) };
        stack.play(&mut wire, &script);
        stack.read(&wire.packet(Side::Server, 'R', b""));
        forkspec_secret::mask::Masker::default().mask_all(&mut stack.traffic());
        stack.reader.clear();
        let mut wire = stack.open(2, 3);
        stack.play(&mut wire, &scripts::redis());
        prop_assert_eq!(stack.lines(), lines_of(&scripts::redis()));
    }
}
