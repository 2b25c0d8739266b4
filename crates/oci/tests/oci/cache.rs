//! The cache when it is full, damaged, shared or left by a process that was killed.

use std::{
    fs,
    future::pending,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    process::Stdio,
};

use flatplane_oci::{Client, Error, Policy, Result, Tree};
use tokio::sync::oneshot;

use crate::{client, in_child, parents_argument, soon};

const SIZE: usize = 1 << 20;

async fn fill(client: &Client, key: &str) -> Tree {
    let fill = async |folder: std::path::PathBuf| {
        fs::write(folder.join("file"), vec![0; SIZE]).unwrap();
        Result::<()>::Ok(())
    };
    soon(client.cache().get_or_fill(key, fill)).await.unwrap()
}

fn room_for(entries: usize) -> Policy {
    Policy { cache_size: (entries * SIZE + SIZE / 2) as u64, ..Policy::default() }
}

#[tokio::test]
async fn the_least_recently_used_go_first_and_the_pinned_never() {
    let (client, folder) = client(room_for(3));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    let _pinned = fill(&Client::new(room_for(3), folder.path()), "pinned").await;
    for key in ["used", "idle", "used", "new"] {
        fill(&client, key).await;
    }
    for (key, kept) in [("pinned", true), ("used", true), ("idle", false), ("new", true)] {
        assert_eq!(client.cache().get(key).await.is_some(), kept, "{key}");
    }
    assert_eq!(fs::metadata(folder.path().join("content")).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(fs::read_dir(folder.path().join("content/work")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_fill_that_fails_or_is_cancelled_leaves_nothing_and_blocks_nobody() {
    let (client, _folder) = client(Policy::default());
    let failed = client.cache().get_or_fill("key", async |_| Err(Error::Interrupted)).await;
    assert_eq!(failed.unwrap_err(), Error::Interrupted);

    let ((began, has_begun), cache) = (oneshot::channel(), client.cache().clone());
    let stuck = |folder: std::path::PathBuf| {
        fs::write(folder.join("partial"), "").unwrap();
        began.send(()).unwrap();
        pending::<Result<()>>()
    };
    let stuck = tokio::spawn(async move { cache.get_or_fill("key", stuck).await });
    has_begun.await.unwrap();
    let (tree, ()) = tokio::join!(fill(&client, "key"), async { stuck.abort() });
    assert!(tree.path().join("file").exists() && !tree.path().join("partial").exists());
}

#[tokio::test]
async fn what_a_killed_process_held_is_released_and_swept() {
    if let Some(folder) = parents_argument() {
        let client = Client::new(room_for(0), folder);
        let _pinned = fill(&client, "pinned").await;
        let stuck = async |folder: std::path::PathBuf| {
            println!("\nfilling {}", folder.display());
            // This ends only if the parent does.
            let _ = std::io::stdin().read_line(&mut String::new());
            Err(Error::Interrupted)
        };
        client.cache().get_or_fill("key", stuck).await.unwrap_err();
        return;
    }
    let (client, folder) = client(room_for(0));
    let mut command =
        in_child("cache::what_a_killed_process_held_is_released_and_swept", folder.path().to_str().unwrap());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let partial = lines.find_map(|line| line.strip_prefix("filling ").map(str::to_owned)).unwrap();

    fill(&client, "other").await;
    assert!(client.cache().get("pinned").await.is_some() && fs::exists(&partial).unwrap());
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(client.cache().get("key").await.is_none());
    fill(&client, "key").await;
    assert!(client.cache().get("pinned").await.is_none() && !fs::exists(&partial).unwrap());
}

#[tokio::test]
async fn an_entry_that_lost_a_file_is_filled_again_after_a_restart() {
    let (client, folder) = client(Policy::default());
    fs::remove_file(fill(&client, "key").await.path().join("file")).unwrap();
    assert!(fill(&Client::new(Policy::default(), folder.path()), "key").await.path().join("file").exists());
}

#[tokio::test]
async fn an_unusable_folder_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let client = Client::new(Policy::default(), file.path());
    let failed: Error = client.cache().get_or_fill("key", async |_| Ok(())).await.unwrap_err();
    assert!(failed.to_string().starts_with(&format!("cannot use the cache in {}/content", file.path().display())));
}
