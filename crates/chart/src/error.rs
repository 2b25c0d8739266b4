//! What can go wrong with a chart, and where.

use flatplane_gotemplate::Failure;

/// Why a chart or a template cannot be loaded or rendered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A fault at one line of a file.
    #[error("{file}:{line}: {message}")]
    Line {
        /// Its path, from the chart's name on.
        file: String,
        /// The line, from 1.
        line: usize,
        /// What is wrong.
        message: String,
    },
    /// A fault in a file as a whole, or in what it renders.
    #[error("{file}: {message}")]
    File {
        /// Its path, from the chart's name on.
        file: String,
        /// What is wrong.
        message: String,
    },
    /// A fault in the archive, the release, the values or the capabilities.
    #[error("{0}")]
    Input(String),
}

impl Error {
    pub(crate) fn file(file: impl Into<String>, message: impl Into<String>) -> Self {
        Self::File { file: file.into(), message: message.into() }
    }

    pub(crate) fn yaml(file: &str, error: flatplane_object::yaml::Error) -> Self {
        Self::Line { file: file.into(), line: error.line, message: error.message }
    }

    /// A failure to render `file`. It may lie in another file, which this one includes.
    pub(crate) fn rendering(file: &str, failure: Failure) -> Self {
        match failure {
            Failure::Template(mut error) => {
                if error.name != file {
                    error.message += &format!(" (while rendering {file})");
                }
                error.into()
            }
            failure => Self::file(file, failure.to_string()),
        }
    }
}

impl From<Box<flatplane_gotemplate::Error>> for Error {
    fn from(error: Box<flatplane_gotemplate::Error>) -> Self {
        let message = match &error.stage {
            flatplane_gotemplate::Stage::Execute { at, .. } if !error.message.starts_with("error calling ") => {
                format!("at <{at}>: {}", error.message)
            }
            _ => error.message,
        };
        Self::Line { file: error.name, line: error.line, message }
    }
}
