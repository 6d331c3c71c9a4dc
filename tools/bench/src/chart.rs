//! Draws ratios as bars on a logarithmic scale, in SVG.

const ROW: usize = 16;
/// Where a ratio of 1 is, and the pixels for each doubling.
const ORIGIN: f64 = 210.0;
const OCTAVE: f64 = 80.0;

pub fn draw(ratios: &[(&str, f64)]) -> String {
    let mut sorted = ratios.to_vec();
    sorted.sort_by(|a, b| b.1.total_cmp(&a.1));
    let height = (sorted.len() + 1) * ROW;
    let bar = |(index, (name, ratio)): (usize, &(&str, f64))| {
        let (y, end) = (index * ROW + ROW, ORIGIN + OCTAVE * ratio.log2());
        let (left, right, colour) =
            (end.min(ORIGIN), end.max(ORIGIN), if *ratio < 1.0 { "#c44" } else { "#396" });
        format!(
            "<text x='4' y='{y}'>{name}</text><rect x='{left:.0}' y='{}' width='{:.0}' height='12' fill='{colour}'/>\
             <text x='{:.0}' y='{y}'>{ratio:.2}×</text>\n",
            y - 10,
            right - left,
            right + 4.0,
        )
    };
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{height}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{}<path d='M{ORIGIN} 0v{height}' stroke='black'/>\n</svg>\n",
        sorted.iter().enumerate().map(bar).collect::<String>()
    )
}
