//! Which system calls a confined process may make: seccomp.

use std::{collections::BTreeMap, env, process};

use libc::{c_int, c_long};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::Error;

const ALLOWED: &[c_long] = &[
    // Memory.
    libc::SYS_brk,
    libc::SYS_madvise,
    libc::SYS_mmap,
    libc::SYS_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
    // Descriptors that are already open.
    libc::SYS_close,
    libc::SYS_fstat,
    libc::SYS_getdents64,
    libc::SYS_lseek,
    libc::SYS_pread64,
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_write,
    libc::SYS_writev,
    // Resolving paths.
    libc::SYS_chdir,
    libc::SYS_faccessat,
    libc::SYS_faccessat2,
    libc::SYS_getcwd,
    libc::SYS_newfstatat,
    libc::SYS_readlinkat,
    libc::SYS_statx,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lstat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_readlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_stat,
    // The process itself.
    libc::SYS_clock_gettime,
    libc::SYS_exit,
    libc::SYS_exit_group,
    libc::SYS_futex,
    libc::SYS_getpid,
    libc::SYS_getrandom,
    libc::SYS_gettid,
    libc::SYS_restart_syscall,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sched_yield,
    libc::SYS_sigaltstack,
    // These can only take rights away.
    libc::SYS_landlock_add_rule,
    libc::SYS_landlock_create_ruleset,
    libc::SYS_landlock_restrict_self,
];

/// From now on every call but a short list fails with `EPERM`. There are no sockets, no new programs, processes or
/// threads, no signals to others, and no changes to files. [`read_only`](super::read_only) may still follow.
pub fn restrict_system_calls() -> Result<(), Error> {
    let filter = filter().map_err(|error| Error::Seccomp(error.to_string()))?;
    seccompiler::apply_filter(&filter).map_err(|error| Error::Seccomp(error.to_string()))
}

fn filter() -> Result<BpfProgram, BackendError> {
    let rule = |argument, comparison, value: c_int| {
        let value = value.cast_unsigned().into();
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value)?])
    };
    let is = |argument, value| rule(argument, SeccompCmpOp::Eq, value);
    let writing = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC).cast_unsigned();

    let mut rules: BTreeMap<_, _> = ALLOWED.iter().map(|&call| (call, Vec::new())).collect();
    rules.extend([
        (libc::SYS_openat, vec![rule(2, SeccompCmpOp::MaskedEq(writing.into()), 0)?]),
        (libc::SYS_fcntl, vec![is(1, libc::F_GETFD)?, is(1, libc::F_SETFD)?, is(1, libc::F_GETFL)?]),
        (libc::SYS_prctl, vec![is(0, libc::PR_SET_NO_NEW_PRIVS)?]),
        // For `abort`.
        (libc::SYS_tgkill, vec![is(0, process::id().cast_signed())?]),
    ]);
    let refusal = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    SeccompFilter::new(rules, refusal, SeccompAction::Allow, env::consts::ARCH.try_into()?)?.try_into()
}
