//! A scene is a picture as a list of shapes, in pixels from the top left. The other files of this folder fill one, and
//! it encodes itself as SVG or PNG through plotters. The font is built in and every character has the same width, so a
//! picture can be laid out before it is drawn.

use std::error::Error;

use ab_glyph::{Font, FontRef, ScaleFont};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{FontStyle, register_font};

use super::ImageType;
use crate::render::escape::printable;
use crate::render::heat::Heat;

/// The name of the built-in font, followed by those that an SVG's viewer may use if it lacks that one.
const FONT: &str = "DejaVu Sans Mono, Menlo, Consolas, monospace";
const FONT_SIZE: f64 = 15.0;
/// The width of a character in pixels, rounded up.
pub const CHAR_WIDTH: i32 = 8;
/// The pixels from one line of text to the next.
pub const LINE_HEIGHT: i32 = 19;
/// The empty pixels around a picture.
pub const MARGIN: i32 = 20;
/// A PNG has this many pixels for each of the scene's, to stay sharp on dense screens.
const PNG_SCALE: i32 = 2;
/// The lines of a paragraph after this many are dropped.
const MAX_PARAGRAPH_LINES: usize = 6;

pub const TEXT_COLOUR: RGBColor = RGBColor(0x1c, 0x20, 0x26);
const FAINT_COLOUR: RGBColor = RGBColor(0x5f, 0x68, 0x73);
pub const GRID_COLOUR: RGBColor = RGBColor(0xe3, 0xe6, 0xea);

/// A point as x and y, or a size as width and height.
pub type Pixel = (i32, i32);

/// How text is drawn. `align` says whether its anchor is its left end, its middle or its right end.
#[derive(Clone, Copy)]
pub struct Pen {
    pub colour: RGBColor,
    pub bold: bool,
    pub align: HPos,
}

impl Pen {
    pub const PLAIN: Self = Self { colour: TEXT_COLOUR, bold: false, align: HPos::Left };
    pub const BOLD: Self = Self { bold: true, ..Self::PLAIN };
    pub const FAINT: Self = Self { colour: FAINT_COLOUR, ..Self::PLAIN };

    pub fn centred(self) -> Self {
        Self { align: HPos::Center, ..self }
    }

    pub fn right(self) -> Self {
        Self { align: HPos::Right, ..self }
    }

    /// How much of a text of this width lies to the left of its anchor.
    fn width_left_of_anchor(self, width: f32) -> f32 {
        match self.align {
            HPos::Left => 0.0,
            HPos::Center => width / 2.0,
            HPos::Right => width,
        }
    }
}

/// One thing to draw. A later shape covers an earlier one.
enum SceneShape {
    /// Text, with its anchor at the middle of its height.
    Text(Pixel, String, Pen),
    /// A filled polygon.
    Area(Vec<Pixel>, RGBColor),
    /// A line through points, with its width in pixels.
    Line(Vec<Pixel>, RGBColor, u32),
    Dot(Pixel, RGBColor),
}

/// A picture, whose size grows to hold what is put in it.
#[derive(Default)]
pub struct Scene {
    shapes: Vec<SceneShape>,
    size: Pixel,
}

impl Scene {
    /// Makes the picture large enough for a point and the margin beyond it.
    fn grow_to(&mut self, (x, y): Pixel) {
        self.size = (self.size.0.max(x + MARGIN), self.size.1.max(y + MARGIN));
    }

    pub fn text(&mut self, position: Pixel, text: &str, pen: Pen) {
        let text = printable(text).into_owned();
        let width = text.chars().count() as i32 * CHAR_WIDTH;
        self.grow_to((
            position.0 + width - pen.width_left_of_anchor(width as f32) as i32,
            position.1 + LINE_HEIGHT / 2,
        ));
        self.shapes.push(SceneShape::Text(position, text, pen));
    }

    /// Adds text that is wrapped to `columns` characters, and returns the height at which a further line would go.
    pub fn paragraph(&mut self, (x, mut y): Pixel, text: &str, columns: usize, pen: Pen) -> i32 {
        for line in textwrap::wrap(text, columns).iter().take(MAX_PARAGRAPH_LINES) {
            self.text((x, y), line, pen);
            y += LINE_HEIGHT;
        }
        y
    }

    pub fn area(&mut self, corners: Vec<Pixel>, colour: RGBColor) {
        for &corner in &corners {
            self.grow_to(corner);
        }
        self.shapes.push(SceneShape::Area(corners, colour));
    }

    pub fn rectangle(&mut self, (x, y): Pixel, (width, height): Pixel, colour: RGBColor) {
        self.area(vec![(x, y), (x + width, y), (x + width, y + height), (x, y + height)], colour);
    }

    /// Adds a box in the colour of `heat`, with a label in a colour that shows on it.
    pub fn tile(&mut self, position: Pixel, size: Pixel, heat: Heat, label: &str) {
        let [red, green, blue] = heat.rgb();
        self.rectangle(position, size, RGBColor(red, green, blue));
        self.text(
            (position.0 + size.0 / 2, position.1 + size.1 / 2),
            label,
            Pen { colour: if heat.is_dark() { WHITE } else { TEXT_COLOUR }, ..Pen::PLAIN.centred() },
        );
    }

    pub fn line(&mut self, points: Vec<Pixel>, colour: RGBColor, width: u32) {
        for &point in &points {
            self.grow_to(point);
        }
        self.shapes.push(SceneShape::Line(points, colour, width));
    }

    pub fn dot(&mut self, position: Pixel, colour: RGBColor) {
        self.shapes.push(SceneShape::Dot(position, colour));
    }

    /// Draws the scene, and returns the bytes of its file.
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
        let scale = if image == ImageType::Png { PNG_SCALE } else { 1 };
        let canvas = backend.into_drawing_area();
        let scaled = |&(x, y): &Pixel| (x * scale, y * scale);
        canvas.fill(&WHITE)?;
        for shape in &self.shapes {
            match shape {
                SceneShape::Text(position, text, pen) => draw_text(&canvas, image, scaled(position), text, *pen)?,
                SceneShape::Area(corners, colour) => {
                    canvas.draw(&Polygon::new(corners.iter().map(scaled).collect::<Vec<_>>(), colour.filled()))?
                }
                SceneShape::Line(points, colour, width) => canvas.draw(&PathElement::new(
                    points.iter().map(scaled).collect::<Vec<_>>(),
                    colour.stroke_width(width * scale as u32),
                ))?,
                SceneShape::Dot(position, colour) => {
                    canvas.draw(&Circle::new(scaled(position), 5 * scale, colour.filled()))?
                }
            }
        }
        canvas.present()
    }
}

/// Draws text whose `anchor` is already in the pixels of the canvas.
fn draw_text<B: DrawingBackend>(
    canvas: &DrawingArea<B, Shift>,
    image: ImageType,
    anchor: Pixel,
    text: &str,
    pen: Pen,
) -> Result<(), DrawingAreaErrorKind<B::ErrorType>> {
    // The two backends measure a font differently.
    let size = match image {
        ImageType::Png => FONT_SIZE * f64::from(PNG_SCALE),
        ImageType::Svg => FONT_SIZE * 1.06,
    };
    let font = FontDesc::new(FontFamily::Name(FONT), size, if pen.bold { FontStyle::Bold } else { FontStyle::Normal });
    let style = |align| font.color(&pen.colour).pos(Pos::new(align, VPos::Center));
    if image == ImageType::Svg {
        return canvas.draw_text(text, &style(pen.align), anchor);
    }
    for (letter, position) in letter_positions(text, anchor, pen) {
        canvas.draw_text(&letter.to_string(), &style(HPos::Left), position)?;
    }
    Ok(())
}

/// Where each letter goes in a PNG. Letters are placed one by one because plotters' rasteriser leaves out the space to
/// a glyph's left, which turns `a.cu:19` into `a. cu: 19`.
fn letter_positions(text: &str, (x, y): Pixel, pen: Pen) -> impl Iterator<Item = (char, Pixel)> {
    let bytes = if pen.bold { dejavu::sans_mono::bold() } else { dejavu::sans_mono::regular() };
    let font = FontRef::try_from_slice(bytes).expect("it was registered");
    let font = font.into_scaled(FONT_SIZE as f32 * PNG_SCALE as f32);
    let advance = font.h_advance(font.glyph_id('0'));
    let left = x as f32 - pen.width_left_of_anchor(text.chars().count() as f32 * advance);
    text.chars().enumerate().map(move |(column, letter)| {
        let x = left + column as f32 * advance + font.h_side_bearing(font.glyph_id(letter));
        (letter, (x.round() as i32, y + 2 * PNG_SCALE))
    })
}
