//! All the unsafe code of the workspace: calling KCL's library, and forking.
//!
//! Only a worker process runs any of it, so a fault here cannot reach the process that asked.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_char, c_void},
    fs, io,
    mem::transmute,
    os::unix::ffi::OsStrExt,
    path::Path,
    ptr::NonNull,
    slice,
};

use rustix::process::Pid;

type New = unsafe extern "C" fn(plugin_agent: u64) -> *mut c_void;
type Invoke = unsafe extern "C" fn(*mut c_void, *const c_char, *const u8, usize, *mut usize) -> *const c_char;

/// The constructor, the entry point and the method, as KCL has named them since 0.12 and before.
const NAMES: [[&CStr; 3]; 2] = [
    [c"kcl_service_new", c"kcl_service_call_with_length", c"KclService.ExecProgram"],
    [c"kclvm_service_new", c"kclvm_service_call_with_length", c"KclvmService.ExecProgram"],
];

/// KCL's library, which is never unloaded.
pub(super) struct Library {
    service: *mut c_void,
    invoke: Invoke,
    method: &'static CStr,
}

impl Library {
    pub(super) fn load(path: &Path) -> io::Result<Self> {
        let handle = open(path)?;
        // SAFETY: the handle is open and the name ends in NUL.
        let symbol = |name: &CStr| NonNull::new(unsafe { libc::dlsym(handle.as_ptr(), name.as_ptr()) });
        let found = NAMES.iter().find_map(|&[new, invoke, method]| Some((symbol(new)?, symbol(invoke)?, method)));
        let (new, invoke, method) = found.ok_or_else(|| io::Error::other("it has no kcl_service_new"))?;
        // SAFETY: these are the signatures of KCL's C API, in which an agent of 0 means no plugins.
        let (service, invoke) =
            unsafe { (transmute::<NonNull<c_void>, New>(new)(0), transmute::<NonNull<c_void>, Invoke>(invoke)) };
        Ok(Self { service, invoke, method })
    }

    /// The reply to an encoded `ExecProgramArgs`. It is never freed: each call's process exits instead.
    pub(super) fn exec_program(&self, arguments: &[u8]) -> &'static [u8] {
        const UNSET: usize = usize::MAX;
        let mut length = UNSET;
        // SAFETY: the service is live and, since `Self` is not `Sync`, not in use. The arguments are only read. The
        // reply is a buffer of `length` bytes or, after a panic was caught, a C string with `length` untouched.
        unsafe {
            let reply =
                (self.invoke)(self.service, self.method.as_ptr(), arguments.as_ptr(), arguments.len(), &mut length);
            match length {
                _ if reply.is_null() => b"ERROR:KCL's library gave no answer",
                UNSET => CStr::from_ptr(reply).to_bytes(),
                _ => slice::from_raw_parts(reply.cast(), length),
            }
        }
    }
}

/// Loads a shared object for good, and offers its symbols to those loaded later.
pub(super) fn open(path: &Path) -> io::Result<NonNull<c_void>> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: loading runs the object's code, which is ours, pinned or the operator's choice. After a failure `dlerror`
    // gives a C string, which is copied before this thread calls the loader again.
    unsafe {
        NonNull::new(libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL))
            .ok_or_else(|| io::Error::other(CStr::from_ptr(libc::dlerror()).to_string_lossy()))
    }
}

/// Runs `child` in a copy of this process, which then exits with the status that it returns.
pub(super) fn fork(child: impl FnOnce() -> i32) -> io::Result<Pid> {
    // SAFETY: the worker's other threads only wait, for a hangup or for this one, and hold no lock that the copy needs.
    let pid = unsafe { libc::fork() };
    if pid < 0 {
        return Err(io::Error::last_os_error());
    }
    Pid::from_raw(pid).map_or_else(|| exit(child()), Ok)
}

/// Ends the process without running the library's destructors, which another thread may be using.
pub(super) fn exit(status: i32) -> ! {
    // SAFETY: this has no preconditions.
    unsafe { libc::_exit(status) }
}

/// Closes the descriptors that the parent left open by mistake. It must come before this process opens any.
pub(super) fn close_inherited() -> io::Result<()> {
    let listing = fs::read_dir(if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" })?;
    let open: Vec<i32> = listing.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > libc::STDERR_FILENO) {
        // SAFETY: nothing in this process owns it. The listing's own is closed already, and its number not reused.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

/// Points a standard stream at standard error, which closes what it was.
pub(super) fn divert(stream: i32) -> io::Result<()> {
    // SAFETY: the standard streams have no owner, and stay open.
    if unsafe { libc::dup2(libc::STDERR_FILENO, stream) } < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Blocks until standard input has no writer, without reading it.
pub(super) fn wait_for_hangup() {
    let mut input = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLHUP, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`.
    while unsafe { libc::poll(&mut input, 1, -1) } < 0 {}
}

/// The wheel's library imports Python's symbols, but uses them only when Python calls it. macOS loads no unsigned
/// object made in memory, so there the executable itself defines them.
#[cfg(target_os = "macos")]
macro_rules! stand_ins {
    ($($name:ident)*) => {$(
        // SAFETY: nothing else in this process has Python's names.
        #[unsafe(no_mangle)]
        #[used]
        static $name: usize = 0;
    )*};
}

#[cfg(target_os = "macos")]
stand_ins! {
    PyBytes_AsString PyBytes_Size PyCMethod_New PyErr_Fetch PyErr_GivenExceptionMatches PyErr_NewExceptionWithDoc
    PyErr_NormalizeException PyErr_Print PyErr_PrintEx PyErr_Restore PyErr_SetObject PyErr_SetString
    PyErr_WriteUnraisable PyExc_AttributeError PyExc_BaseException PyExc_Exception PyExc_ImportError
    PyExc_SystemError PyExc_TypeError PyExc_ValueError PyException_GetCause PyException_GetTraceback
    PyException_SetCause PyException_SetTraceback PyGILState_Ensure PyGILState_Release PyInterpreterState_Get
    PyInterpreterState_GetID PyList_Append PyList_New PyLong_AsUnsignedLongLong PyLong_FromLong PyModule_Create2
    PyModule_GetName PyNumber_Index PyObject_GetAttr PyObject_Repr PyObject_SetAttr PyObject_Str PyTuple_New
    PyUnicode_AsEncodedString PyUnicode_AsUTF8AndSize PyUnicode_FromStringAndSize PyUnicode_InternInPlace
    Py_IsInitialized _Py_Dealloc _Py_NoneStruct
}
