//! A scratch folder to run commands in.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

pub struct Folder(tempfile::TempDir);

/// How a command ended.
#[derive(Debug)]
pub struct Ended {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ended {
    #[track_caller]
    pub fn expect(self, code: i32, in_stderr: &str) -> Self {
        assert!(self.code == code && self.err.contains(in_stderr), "{self:#?}");
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The path of `name`, with its folders made.
    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn text(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn parquet(&self, name: &str, batch: &RecordBatch, properties: Option<WriterProperties>) {
        let mut writer = ArrowWriter::try_new(
            File::create(self.path(name)).unwrap(),
            batch.schema(),
            properties,
        )
        .unwrap();
        writer.write(batch).unwrap();
        writer.close().unwrap();
    }

    /// Runs `parqtune` with arguments that are written as for a shell.
    pub fn run(&self, arguments: &str) -> Ended {
        self.run_after("true", arguments)
    }

    /// The same, after a shell command that sets limits.
    pub fn run_after(&self, limits: &str, arguments: &str) -> Ended {
        let output = std::process::Command::new("sh")
            .args([
                "-c",
                &format!("{limits} && exec \"$0\" \"$@\""),
                env!("CARGO_BIN_EXE_parqtune"),
            ])
            .args(shlex::split(arguments).unwrap())
            .env(
                "PATH",
                format!(
                    "{}:{}",
                    Path::new(env!("CARGO_BIN_EXE_parqtune")).parent().unwrap().display(),
                    env!("PATH")
                ),
            )
            .current_dir(self.0.path())
            .output()
            .unwrap();
        let [out, err] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ended { code: output.status.code().unwrap_or(-1), out, err }
    }
}
