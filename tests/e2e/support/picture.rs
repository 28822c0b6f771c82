//! A terminal's screen as an SVG picture.

use vt100::{Cell, Color, Screen};

const CELL_WIDTH: usize = 9;
const CELL_HEIGHT: usize = 18;
const MARGIN: usize = 8;

/// A terminal's own colours.
pub struct Palette {
    text: u32,
    paper: u32,
    /// The eight colours. Their bright twins are drawn the same.
    colours: [u32; 8],
}

impl Palette {
    pub const DARK: Self = Self {
        text: 0xd5dae2,
        paper: 0x14171c,
        colours: [0x14171c, 0xf47067, 0x57c877, 0xe0b34c, 0x539bf5, 0xc792ea, 0x45bfd0, 0xd5dae2],
    };
    pub const LIGHT: Self = Self {
        text: 0x1c1c1c,
        paper: 0xffffff,
        colours: [0x000000, 0xcc0000, 0x3d8a06, 0xa88000, 0x3465a4, 0x75507b, 0x06989a, 0xd3d7cf],
    };

    fn rgb(&self, colour: Color, default: u32) -> u32 {
        match colour {
            Color::Default => default,
            Color::Idx(index @ ..16) => self.colours[usize::from(index % 8)],
            Color::Idx(grey @ 232..) => 0x01_01_01 * (8 + 10 * u32::from(grey - 232)),
            Color::Idx(index) => {
                let level = |place: u8| [0, 95, 135, 175, 215, 255][usize::from((index - 16) / place % 6)];
                u32::from_be_bytes([0, level(36), level(6), level(1)])
            }
            Color::Rgb(red, green, blue) => u32::from_be_bytes([0, red, green, blue]),
        }
    }

    fn look(&self, cell: &Cell) -> Look {
        let (ink, paper) = (self.rgb(cell.fgcolor(), self.text), self.rgb(cell.bgcolor(), self.paper));
        let (ink, paper) = if cell.inverse() { (paper, ink) } else { (ink, paper) };
        Look { ink, paper, bold: cell.bold(), dim: cell.dim() }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Look {
    ink: u32,
    paper: u32,
    bold: bool,
    dim: bool,
}

pub fn svg(screen: &Screen, palette: &Palette) -> String {
    let (rows, columns) = (screen.size().0.get(), screen.size().1.get());
    let (width, height) =
        (usize::from(columns) * CELL_WIDTH + 2 * MARGIN, usize::from(rows) * CELL_HEIGHT + 2 * MARGIN);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\" font-size=\"15\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"6\" fill=\"#{:06x}\"/>\n",
        palette.paper
    );
    for row in 0..rows {
        let cells = (0..columns).filter_map(|column| screen.cell(row, column)).enumerate();
        let cells: Vec<_> = cells.map(|(column, cell)| (column, palette.look(cell), cell.contents().trim())).collect();
        let (left, top) = (|column| MARGIN + column * CELL_WIDTH, MARGIN + usize::from(row) * CELL_HEIGHT);
        for run in cells.chunk_by(|a, b| a.1.paper == b.1.paper).filter(|run| run[0].1.paper != palette.paper) {
            let (x, width, fill) = (left(run[0].0), run.len() * CELL_WIDTH, run[0].1.paper);
            svg += &format!(
                "<rect x=\"{x}\" y=\"{top}\" width=\"{width}\" height=\"{CELL_HEIGHT}\" fill=\"#{fill:06x}\"/>"
            );
        }
        // Each word is placed and stretched by itself, so that columns align in any font.
        let is_one_word = |a: &str, b: &str| a == b || [a, b].iter().all(|text| text.len() == 1);
        for word in cells.chunk_by(|a, b| a.1 == b.1 && is_one_word(a.2, b.2)).filter(|word| !word[0].2.is_empty()) {
            let (column, Look { ink, bold, dim, .. }, _) = word[0];
            let text = word.iter().map(|cell| cell.2).collect::<String>().replace('&', "&amp;").replace('<', "&lt;");
            let (x, y, length) = (left(column), top + CELL_HEIGHT - 4, word.len() * CELL_WIDTH);
            let (weight, fading) =
                (if bold { " font-weight=\"bold\"" } else { "" }, if dim { " opacity=\".6\"" } else { "" });
            svg += &format!(
                "<text x=\"{x}\" y=\"{y}\" textLength=\"{length}\" fill=\"#{ink:06x}\"{weight}{fading}>{text}</text>"
            );
        }
        svg += "\n";
    }
    svg + "</svg>\n"
}
