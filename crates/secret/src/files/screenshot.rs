//! Paints over the secrets in a picture of a page.

use std::io::Cursor;

use forkspec_model::wire::ShownText;

use super::pieces;
use crate::mask::{Edit, Masker, apply};

const GREY: u8 = 0x40;
/// In pixels. Letters reach a little beyond their box.
const MARGIN: f64 = 2.0;

/// Left, top, right and bottom, as fractions of the picture.
type Area = [f64; 4];

/// The page's texts were read `before` and `after` the picture was taken. Gives nothing if a secret
/// moved meanwhile, so that it could be anywhere.
pub fn cover(
    masker: &mut Masker,
    png: Vec<u8>,
    before: &[ShownText],
    after: &[ShownText],
) -> Option<Vec<u8>> {
    let areas = secret_areas(masker, before);
    if areas != secret_areas(masker, after) {
        return None;
    }
    if areas.is_empty() { Some(png) } else { paint(&png, &areas) }
}

/// The first text inside the picture that holds a secret, masked.
pub fn secret_in_view(masker: &mut Masker, shown: &[ShownText]) -> Option<String> {
    let is_in_view = |[left, top, right, bottom]: Area| {
        left.max(0.0) < right.min(1.0) && top.max(0.0) < bottom.min(1.0)
    };
    let (shown, edits) = secrets(masker, shown).find(|(shown, _)| is_in_view(shown.area))?;
    Some(apply(&shown.text, &edits))
}

fn secret_areas(masker: &mut Masker, shown: &[ShownText]) -> Vec<Area> {
    secrets(masker, shown).map(|(shown, _)| shown.area).collect()
}

fn secrets<'a>(
    masker: &mut Masker,
    shown: &'a [ShownText],
) -> impl Iterator<Item = (&'a ShownText, Vec<Edit>)> {
    let texts: Vec<_> = shown.iter().map(|shown| shown.text.as_str()).collect();
    let shares = shown.iter().zip(pieces::edits(masker, &texts, "\n"));
    let secret = shares.filter(|(_, share)| !share.is_empty());
    secret.map(|(shown, share)| (shown, share.into_iter().map(|(edit, _)| edit).collect()))
}

fn paint(png: &[u8], areas: &[Area]) -> Option<Vec<u8>> {
    let mut decoder = png::Decoder::new(Cursor::new(png));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().ok()?;
    let mut pixels = vec![0; reader.output_buffer_size()?];
    let frame = reader.next_frame(&mut pixels).ok()?;
    let samples = frame.color_type.samples();
    let span = |from: f64, to: f64, size: u32| {
        let pixel = |at: f64, margin| at.mul_add(size.into(), margin).clamp(0.0, size.into());
        pixel(from, -MARGIN) as usize..pixel(to, MARGIN).ceil() as usize
    };
    let colour = if samples == 2 { &[GREY, u8::MAX][..] } else { &[GREY, GREY, GREY, u8::MAX] };
    for &[left, top, right, bottom] in areas {
        for row in span(top, bottom, frame.height) {
            for column in span(left, right, frame.width) {
                let at = row * frame.line_size + column * samples;
                pixels[at..at + samples].copy_from_slice(&colour[..samples]);
            }
        }
    }
    let mut painted = Vec::new();
    let mut encoder = png::Encoder::new(&mut painted, frame.width, frame.height);
    encoder.set_color(frame.color_type);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header().ok()?;
    writer.write_image_data(&pixels[..frame.buffer_size()]).ok()?;
    writer.finish().ok()?;
    Some(painted)
}
