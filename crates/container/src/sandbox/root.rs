//! The program's files: its image beneath a layer in memory, which takes every write.
//!
//! Invariant: no path that an image or a spec chose is followed while the machine's files are in reach. What is to be
//! mounted is first taken as a handle, then the machine's root is let go, and only then are mount points made.

use std::{
    env,
    fs::{self, File, Permissions},
    io,
    net::Ipv4Addr,
    os::{
        fd::OwnedFd,
        unix::fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{CWD, FileType, StatVfsMountFlags, fstat, statvfs},
    mount::{
        FsMountFlags, FsOpenFlags, MountAttrFlags, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags,
        UnmountFlags, fsconfig_create, fsmount, fsopen, mount, mount_change, mount_remount, move_mount, open_tree,
        unmount,
    },
    process::pivot_root,
    thread::UnshareFlags,
};

use super::{cannot, gateway, unshare};
use crate::{Content, HOST_NAME, launch::Launch};

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const LINKS: [(&str, &str); 4] = [("fd", "fd"), ("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2")];
/// Any folder will do to build the root in, once all handles are taken. Every machine has this one.
const WORKSHOP: &str = "/dev";
const PLAIN: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

enum Source {
    /// Something of the machine's. A device still takes writes, but its mode cannot be changed.
    ReadOnly(OwnedFd),
    Empty,
}

pub(super) fn enter(launch: &Launch) -> io::Result<()> {
    unshare(UnshareFlags::NEWNS).map_err(cannot("make a mount namespace"))?;
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount_change("/", private).map_err(cannot("make the mounts private"))?;

    let resolver = resolver(&fs::read_to_string("/etc/resolv.conf").unwrap_or_default());
    let proc = proc().map_err(cannot("mount /proc"))?;
    let mounts = sources(launch)?;
    pivot(launch.root.as_deref().map(handle).transpose()?)?;

    for (target, source) in &mounts {
        place(target, source).map_err(cannot(format!("mount {}", target.display())))?;
    }
    // In a sticky folder, the kernel refuses `>/dev/null` to all but the device's owner.
    fs::set_permissions("/dev", Permissions::from_mode(0o755))?;
    LINKS.iter().try_for_each(|(name, target)| symlink(format!("/proc/self/{target}"), format!("/dev/{name}")))?;
    for (path, text) in [("/etc/resolv.conf", resolver), ("/etc/hosts", hosts(&launch.hostname))] {
        // What a mount has put there stays.
        if !launch.mounts.iter().any(|mount| Path::new(path).starts_with(&mount.target)) {
            let _ = fs::remove_file(path);
            fs::create_dir_all("/etc").and_then(|()| fs::write(path, text)).map_err(cannot(format!("write {path}")))?;
        }
    }
    let folder = Path::new("/").join(&launch.working_dir);
    let entered = fs::create_dir_all(&folder).and_then(|()| env::set_current_dir(&folder));
    entered.map_err(cannot(format!("enter {}", folder.display())))?;
    // Last, since its links lead to our handles.
    attach(&proc, Path::new("/proc")).map_err(cannot("mount /proc"))?;
    if launch.read_only_root { make_read_only(Path::new("/")) } else { Ok(()) }
}

/// Each before those that lie within it.
fn sources(launch: &Launch) -> io::Result<Vec<(PathBuf, Source)>> {
    let mut all = Vec::from(["/dev", "/dev/shm", "/tmp"].map(|path| (PathBuf::from(path), Source::Empty)));
    for device in DEVICES {
        all.push((device.into(), Source::ReadOnly(handle(Path::new(device))?)));
    }
    let mut given: Vec<_> = launch.mounts.iter().collect();
    given.sort_by_key(|mount| &mount.target);
    for mount in given {
        let source = match &mount.content {
            Content::Shared(path) => Source::ReadOnly(handle(path)?),
            Content::Empty => Source::Empty,
        };
        all.push((Path::new("/").join(&mount.target), source));
    }
    Ok(all)
}

fn handle(path: &Path) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    open_tree(CWD, path, flags).map_err(cannot(format!("share {}", path.display())))
}

/// Read-only, because when root runs us, the kernel's settings there would belong to the program's user.
fn proc() -> rustix::io::Result<OwnedFd> {
    let context = fsopen("proc", FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_create(&context)?;
    let flags = MountAttrFlags::MOUNT_ATTR_RDONLY
        | MountAttrFlags::MOUNT_ATTR_NOSUID
        | MountAttrFlags::MOUNT_ATTR_NODEV
        | MountAttrFlags::MOUNT_ATTR_NOEXEC;
    fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)
}

fn pivot(image: Option<OwnedFd>) -> io::Result<()> {
    mount("tmpfs", WORKSHOP, "tmpfs", PLAIN, None).map_err(cannot("mount a tmpfs"))?;
    env::set_current_dir(WORKSHOP)?;
    ["image", "changes", "work", "root"].into_iter().try_for_each(fs::create_dir)?;
    image.iter().try_for_each(|image| attach(image, Path::new("image")))?;
    mount("overlay", "root", "overlay", PLAIN, c"lowerdir=image,upperdir=changes,workdir=work,userxattr")
        .map_err(cannot("mount an overlay, which needs Linux 5.11 or later"))?;
    env::set_current_dir("root")?;
    // The old root ends up on top of the new one, and is taken off.
    pivot_root(".", ".").and_then(|()| unmount(".", UnmountFlags::DETACH)).map_err(cannot("change the root"))?;
    env::set_current_dir("/")
}

fn place(target: &Path, source: &Source) -> io::Result<()> {
    match source {
        Source::ReadOnly(tree) => attach(tree, target).and_then(|()| make_read_only(target)),
        Source::Empty => {
            fs::create_dir_all(target)?;
            Ok(mount("tmpfs", target, "tmpfs", PLAIN, None)?)
        }
    }
}

fn attach(tree: &OwnedFd, target: &Path) -> io::Result<()> {
    if FileType::from_raw_mode(fstat(tree)?.st_mode) == FileType::Directory {
        fs::create_dir_all(target)?;
    } else if !target.exists() {
        fs::create_dir_all(target.parent().unwrap_or(target))?;
        File::create(target)?;
    }
    Ok(move_mount(
        tree,
        "",
        CWD,
        target,
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS,
    )?)
}

fn make_read_only(target: &Path) -> io::Result<()> {
    let mut flags = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID;
    // The kernel refuses to lift what the machine's own mount forbids.
    let held = statvfs(target)?.f_flag;
    flags.set(MountFlags::NOEXEC, held.contains(StatVfsMountFlags::NOEXEC));
    flags.set(MountFlags::NODEV, held.contains(StatVfsMountFlags::NODEV));
    Ok(mount_remount(target, flags, "")?)
}

fn hosts(hostname: &str) -> String {
    let (own, machine) = (gateway::OWN, gateway::from_inside(Ipv4Addr::LOCALHOST));
    format!("127.0.0.1 localhost\n::1 localhost\n{own} {hostname}\n{machine} {HOST_NAME}\n")
}

/// The machine's resolv.conf, with its name servers as they are reached from inside.
fn resolver(machine: &str) -> String {
    let line = |line: &str| match line.split_whitespace().collect::<Vec<_>>().as_slice() {
        ["nameserver", address, ..] => Some(format!("nameserver {}\n", gateway::from_inside(address.parse().ok()?))),
        ["search" | "domain" | "options", ..] => Some(format!("{line}\n")),
        _ => None,
    };
    machine.lines().filter_map(line).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_server_on_loopback_stays_in_reach() {
        let machine = "# stub\nnameserver 127.0.0.53\nnameserver ::1\nnameserver 192.0.2.1\nsearch lan\n";
        assert_eq!(super::resolver(machine), "nameserver 240.0.0.53\nnameserver 192.0.2.1\nsearch lan\n");
    }
}
