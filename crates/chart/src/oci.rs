//! How Helm keeps a chart in an OCI registry.

/// The media type of the layer that [`Chart::load`](crate::Chart::load) reads.
pub const CONTENT_MEDIA_TYPE: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

/// That layer's media type before Helm 3.7. Helm still pulls it.
pub const LEGACY_CONTENT_MEDIA_TYPE: &str = "application/tar+gzip";

/// The tag of a chart's version. A tag cannot hold a `+`, so Helm writes `_`.
pub fn tag(version: &str) -> String {
    version.replace('+', "_")
}
