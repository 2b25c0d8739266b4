//! What a process and its descendants have used, from Linux's /proc.

use std::fs;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    /// In seconds, with that of the descendants, ended ones too.
    pub(crate) cpu: f64,
    /// The most that it has had resident, in MiB.
    pub(crate) peak: f64,
    /// The sum of the same for its living children.
    pub(crate) peak_of_children: f64,
}

pub(crate) fn of(pid: u32) -> Usage {
    let read = |file: &str| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    // The command's name may hold spaces. User and system time, of itself and of ended children, come 11 fields on.
    let (stat, status) = (read("stat"), read("status"));
    let fields = stat.rsplit_once(") ").map_or("", |(_, fields)| fields).split(' ');
    let ticks: f64 = fields.skip(11).take(4).filter_map(|field| field.parse::<f64>().ok()).sum();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
    let children: Vec<Usage> = children(pid).into_iter().map(of).collect();
    Usage {
        cpu: ticks / rustix::param::clock_ticks_per_second() as f64 + children.iter().map(|it| it.cpu).sum::<f64>(),
        peak: peak.unwrap_or(0.0) / 1024.0,
        peak_of_children: children.iter().map(|child| child.peak).sum(),
    }
}

fn children(parent: u32) -> Vec<u32> {
    let pids = fs::read_dir("/proc").into_iter().flatten().filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    let parent_of = |pid: &u32| {
        fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
    };
    pids.filter(|pid| parent_of(pid) == Some(parent)).collect()
}
