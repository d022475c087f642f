//! Shapes in pixels, drawn by plotters in a font that is built in. Every character has one width,
//! so a picture can be laid out before it is drawn.

use std::error::Error;

use ab_glyph::{Font, FontRef, ScaleFont};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{FontStyle, register_font};

use super::ImageType;
use crate::render::document::printable;
use crate::render::heat::Heat;

/// The font's name where it is installed, and else what stands in for it in an SVG.
const FONT: &str = "DejaVu Sans Mono, Menlo, Consolas, monospace";
const FONT_SIZE: f64 = 15.0;
/// The width of a character, rounded up.
pub const CHAR: i32 = 8;
pub const LINE: i32 = 19;
pub const MARGIN: i32 = 20;
/// A PNG has this many pixels for each of the scene's, to stay sharp on today's screens.
const PNG_SCALE: i32 = 2;

pub const INK: RGBColor = RGBColor(0x1c, 0x20, 0x26);
pub const FAINT: RGBColor = RGBColor(0x5f, 0x68, 0x73);
pub const RULE: RGBColor = RGBColor(0xe3, 0xe6, 0xea);

pub type Pixel = (i32, i32);

#[derive(Clone, Copy)]
pub struct Pen {
    pub colour: RGBColor,
    pub bold: bool,
    pub align: HPos,
}

impl Pen {
    pub const PLAIN: Self = Self { colour: INK, bold: false, align: HPos::Left };
    pub const BOLD: Self = Self { bold: true, ..Self::PLAIN };
    pub const FAINT: Self = Self { colour: FAINT, ..Self::PLAIN };

    pub fn centred(self) -> Self {
        Self { align: HPos::Center, ..self }
    }

    pub fn right(self) -> Self {
        Self { align: HPos::Right, ..self }
    }

    /// How much of a text of this width lies to the left of its anchor.
    fn before(self, width: f32) -> f32 {
        match self.align {
            HPos::Left => 0.0,
            HPos::Center => width / 2.0,
            HPos::Right => width,
        }
    }
}

enum SceneShape {
    /// At the middle of its height.
    Text(Pixel, String, Pen),
    Area(Vec<Pixel>, RGBColor),
    Line(Vec<Pixel>, RGBColor, u32),
    Dot(Pixel, RGBColor),
}

/// Grows to hold what is put in it.
#[derive(Default)]
pub struct Scene {
    shapes: Vec<SceneShape>,
    size: Pixel,
}

impl Scene {
    fn reach(&mut self, (x, y): Pixel) {
        self.size = (self.size.0.max(x + MARGIN), self.size.1.max(y + MARGIN));
    }

    pub fn text(&mut self, at: Pixel, text: &str, pen: Pen) {
        let text = printable(text).into_owned();
        let width = text.chars().count() as i32 * CHAR;
        self.reach((at.0 + width - pen.before(width as f32) as i32, at.1 + LINE / 2));
        self.shapes.push(SceneShape::Text(at, text, pen));
    }

    /// Wrapped lines from `at` down. Returns where the next would be.
    pub fn paragraph(&mut self, at: Pixel, text: &str, columns: usize, pen: Pen) -> i32 {
        textwrap::wrap(text, columns).iter().take(6).fold(at.1, |y, line| {
            self.text((at.0, y), line, pen);
            y + LINE
        })
    }

    pub fn area(&mut self, corners: Vec<Pixel>, colour: RGBColor) {
        corners.iter().for_each(|&corner| self.reach(corner));
        self.shapes.push(SceneShape::Area(corners, colour));
    }

    pub fn rectangle(&mut self, (x, y): Pixel, (width, height): Pixel, colour: RGBColor) {
        self.area(vec![(x, y), (x + width, y), (x + width, y + height), (x, y + height)], colour);
    }

    /// A box in the colour of `heat`, with a label that shows on it.
    pub fn tile(&mut self, at: Pixel, size: Pixel, heat: Heat, label: &str) {
        let [red, green, blue] = heat.rgb();
        self.rectangle(at, size, RGBColor(red, green, blue));
        self.text(
            (at.0 + size.0 / 2, at.1 + size.1 / 2),
            label,
            Pen { colour: if heat.is_dark() { WHITE } else { INK }, ..Pen::PLAIN.centred() },
        );
    }

    pub fn line(&mut self, points: Vec<Pixel>, colour: RGBColor, width: u32) {
        points.iter().for_each(|&point| self.reach(point));
        self.shapes.push(SceneShape::Line(points, colour, width));
    }

    pub fn dot(&mut self, at: Pixel, colour: RGBColor) {
        self.shapes.push(SceneShape::Dot(at, colour));
    }

    pub fn encode(&self, image: ImageType) -> Result<Vec<u8>, Box<dyn Error>> {
        for (style, bytes) in
            [(FontStyle::Normal, dejavu::sans_mono::regular()), (FontStyle::Bold, dejavu::sans_mono::bold())]
        {
            register_font(FONT, style, bytes).map_err(|_| "the built-in font is unreadable")?;
        }
        let size = |scale: i32| ((self.size.0 * scale) as u32, (self.size.1 * scale) as u32);
        if image == ImageType::Svg {
            let mut svg = String::new();
            self.draw(SVGBackend::with_string(&mut svg, size(1)), image).map_err(|error| error.to_string())?;
            return Ok(svg.into_bytes());
        }
        let (width, height) = size(PNG_SCALE);
        let mut pixels = vec![0; width as usize * height as usize * 3];
        self.draw(BitMapBackend::with_buffer(&mut pixels, (width, height)), image)
            .map_err(|error| error.to_string())?;
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(&pixels)?;
        Ok(file)
    }

    fn draw<B: DrawingBackend>(&self, backend: B, image: ImageType) -> Result<(), DrawingAreaErrorKind<B::ErrorType>> {
        // The two backends measure a font differently.
        let (scale, font_size) = if image == ImageType::Png { (PNG_SCALE, FONT_SIZE) } else { (1, FONT_SIZE * 1.06) };
        let canvas = backend.into_drawing_area();
        let scaled = |&(x, y): &Pixel| (x * scale, y * scale);
        canvas.fill(&WHITE)?;
        for shape in &self.shapes {
            match shape {
                SceneShape::Text(at, text, pen) => {
                    let font = FontDesc::new(
                        FontFamily::Name(FONT),
                        font_size * f64::from(scale),
                        if pen.bold { FontStyle::Bold } else { FontStyle::Normal },
                    );
                    let style = |align| font.color(&pen.colour).pos(Pos::new(align, VPos::Center));
                    match image {
                        ImageType::Svg => canvas.draw_text(text, &style(pen.align), scaled(at))?,
                        ImageType::Png => {
                            for (letter, at) in letters(text, scaled(at), *pen) {
                                canvas.draw_text(&letter.to_string(), &style(HPos::Left), at)?;
                            }
                        }
                    }
                }
                SceneShape::Area(corners, colour) => {
                    canvas.draw(&Polygon::new(corners.iter().map(scaled).collect::<Vec<_>>(), colour.filled()))?
                }
                SceneShape::Line(points, colour, width) => canvas.draw(&PathElement::new(
                    points.iter().map(scaled).collect::<Vec<_>>(),
                    colour.stroke_width(width * scale as u32),
                ))?,
                SceneShape::Dot(at, colour) => canvas.draw(&Circle::new(scaled(at), 5 * scale, colour.filled()))?,
            }
        }
        canvas.present()
    }
}

/// Where each letter goes in a PNG. plotters' rasteriser leaves out the space to a glyph's left,
/// which turns `a.cu:19` into `a. cu: 19`.
fn letters(text: &str, (x, y): Pixel, pen: Pen) -> impl Iterator<Item = (char, Pixel)> {
    let bytes = if pen.bold { dejavu::sans_mono::bold() } else { dejavu::sans_mono::regular() };
    let font = FontRef::try_from_slice(bytes).expect("it was registered");
    let font = font.into_scaled(FONT_SIZE as f32 * PNG_SCALE as f32);
    let advance = font.h_advance(font.glyph_id('0'));
    let left = x as f32 - pen.before(text.chars().count() as f32 * advance);
    text.chars().enumerate().map(move |(column, letter)| {
        let x = left + column as f32 * advance + font.h_side_bearing(font.glyph_id(letter));
        (letter, (x.round() as i32, y + 2 * PNG_SCALE))
    })
}
