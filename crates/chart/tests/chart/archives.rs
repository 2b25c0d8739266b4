//! Archives that are odd, damaged or too large.

use flatplane_chart::{Chart, Text, oci};

use crate::fixture::{CHART_YAML, gzip, pack, render, tar};

#[track_caller]
fn assert_refused(archive: &[u8], cause: &str) {
    let error = Chart::load(archive).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn no_part_of_a_damaged_archive_is_used() {
    let whole = pack(&[CHART_YAML, ("templates/a.yaml", "a: 1")]);
    assert_eq!(Chart::load(&whole).unwrap().version(), "1.0.0");
    (2..whole.len()).for_each(|length| assert_refused(&whole[..length], "cut short"));
    assert_refused(b"name: c", "not a gzipped archive");
    assert_refused(&pack(&[("values.yaml", "")]), "Chart.yaml: the chart has no such file");
}

#[test]
fn paths_stay_inside_the_chart() {
    for name in ["Chart.yaml", "c/../a", "c//a", "c/a/../.."] {
        assert_refused(&gzip(&tar([(name.into(), &b""[..])])), "is outside the chart's folder");
    }
}

#[test]
fn a_file_from_windows_is_read() {
    let files = [("values.yaml", "\u{feff}a: 1\r\n"), ("templates\\a.yaml", "\u{feff}a: {{ .Values.a }}\r\n")];
    assert_eq!(render(&files).unwrap(), "---\n# Source: c/templates/a.yaml\na: 1\n");
}

#[test]
fn sizes_are_limited() {
    assert_refused(&pack(&[CHART_YAML, ("big", &"0".repeat((5 << 20) + 1))]), "\"top/big\" is larger than 5 MiB");
    let padded = [pack(&[CHART_YAML]), gzip(&vec![0; 1 << 20]).repeat(60)].concat();
    let parent = |count| {
        let subcharts = (0..count).map(|number| (format!("p/charts/{number}.tgz"), &padded[..]));
        gzip(&tar(subcharts.chain([("p/Chart.yaml".into(), CHART_YAML.1.as_bytes())])))
    };
    assert_refused(&parent(2), "c/charts/1.tgz: the chart unpacks to more than 100 MiB");
}

#[test]
fn a_tag_has_no_plus() {
    assert_eq!(oci::tag("1.2.3-rc.1+build.5"), "1.2.3-rc.1_build.5");
}

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Chart, Text)>();
};
