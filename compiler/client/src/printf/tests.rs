fn render(records: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    super::render(records, &mut text).unwrap();
    text
}

fn record(format: &str, arguments: &[&[u8]]) -> Vec<u8> {
    let mut items = Vec::new();
    for item in [format.as_bytes()].iter().chain(arguments) {
        items.extend((item.len() as u32).to_le_bytes());
        items.extend(*item);
        items.resize(items.len().next_multiple_of(4), 0);
    }
    [&(items.len() as u32 + 4).to_le_bytes(), &items[..]].concat()
}

fn print(format: &str, arguments: &[&[u8]]) -> String {
    String::from_utf8(render(&record(format, arguments))).unwrap()
}

#[test]
fn integers_follow_c() {
    for (format, value, expected) in [
        ("%d", -12, "-12"),
        ("%+05i", 12, "+0012"),
        ("%-5d|", 12, "12   |"),
        ("%06.3d", -7, "  -007"),
        ("%.0d", 0, ""),
        ("%#.0o", 0, "0"),
        ("%#o", 8, "010"),
        ("%#06X", 255, "0X00FF"),
        ("%u", -1, "4294967295"),
        ("%hhd", 200, "-56"),
        ("%hx", -1, "ffff"),
        ("%3c%%", 65, "  A%"),
    ] {
        assert_eq!(print(format, &[&i32::to_le_bytes(value)]), expected, "{format}");
    }
    assert_eq!(print("%ld", &[&i64::MIN.to_le_bytes()]), "-9223372036854775808");
    let wide = (1i64 << 40).to_le_bytes();
    assert_eq!(print("%zx %tx", &[&wide, &wide]), "10000000000 10000000000");
}

#[test]
fn floats_follow_c() {
    for (format, value, expected) in [
        ("%f", 1.5, "1.500000"),
        ("%.0f", 2.5, "2"),
        ("%#.0f", 3.5, "4."),
        ("%08.2f", -1.005, "-0001.00"),
        ("% e", 12345.678, " 1.234568e+04"),
        ("%.1E", 1e-100, "1.0E-100"),
        ("%g", 100000.0, "100000"),
        ("%g", 999999.5, "1e+06"),
        ("%g", 0.0001, "0.0001"),
        ("%g", 0.00001, "1e-05"),
        ("%#g", 0.0, "0.00000"),
        ("%a", 0.0, "0x0p+0"),
        ("%a", 0.1, "0x1.999999999999ap-4"),
        ("%.2A", 0.1, "0X1.9AP-4"),
        ("%.0a", 1.5, "0x2p+0"),
        ("%05F", f64::NEG_INFINITY, " -INF"),
        ("%f", f64::NAN, "nan"),
    ] {
        assert_eq!(print(format, &[&f64::to_le_bytes(value)]), expected, "{format}");
    }
}

#[test]
fn vectors_and_strings() {
    let floats = bytemuck::cast_slice(&[1.0f32, 2.0, 3.0]);
    assert_eq!(print("%4.1v3hlf %#v2hhx", &[floats, &[0xfa, 0]]), " 1.0, 2.0, 3.0 0xfa,0");
    assert_eq!(print("%v2hg", &[&[0x00, 0x3c, 0x00, 0xb8]]), "1,-0.5");
    assert_eq!(print("[%-4.2s][%s]", &[b"abc", b""]), "[ab  ][]");
}

#[test]
fn widths_and_precisions_may_be_large_or_arguments() {
    let (zeros, half) = ("0".repeat(99_999), 0.5f64.to_le_bytes());
    let [seven, minus_three] = [7, -3].map(i32::to_le_bytes);
    assert_eq!(print("%.100000d", &[&seven]), format!("{zeros}7"));
    assert_eq!(print("%0100000d", &[&seven]), format!("{zeros}7"));
    assert_eq!(print("%.100000f", &[&half]), format!("0.5{zeros}"));
    assert_eq!(print("%.99999e", &[&half]), format!("5.{zeros}e-01"));
    assert_eq!(print("%.99999a", &[&half]), format!("0x1.{zeros}p-1"));
    assert_eq!(print("%#.100000g %.100000g", &[&half, &half]), format!("0.5{zeros} 0.5"));
    assert_eq!(print("[%*.*d]", &[&minus_three, &minus_three, &seven]), "[7  ]");
    assert_eq!(print("[%*.*s]", &[&seven, &2i32.to_le_bytes(), b"abc"]), "[     ab]");
    assert_eq!(print("[%2147483648d|%d]", &[&seven, &minus_three]), "[|-3]");
}

#[test]
fn nonsense_is_left_out() {
    assert_eq!(print("%y %v5d %d %", &[]), "%y %v5d  %");
    let first = record("first\n", &[]);
    let both = [&first[..], &record("%99999999999999999999.99999f %s", &[&[1; 8], b"x"])].concat();
    for index in first.len()..both.len() {
        assert_eq!(render(&both[..index]), b"first\n");
        for byte in [0, 3, b'%', 0xff] {
            let mut damaged = both.clone();
            damaged[index] = byte;
            assert!(render(&damaged).starts_with(b"first\n"));
        }
    }
}
