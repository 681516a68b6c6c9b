//! Checks the installation of the OpenCL driver, by following the ICD loader's steps.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

const LOADER: &str = "libOpenCL.so.1";
const DRIVER: &str = "libvc4_opencl";
const VENDORS: &str = "/etc/OpenCL/vendors";
const INSTALL: &str = "`cargo build --release -p vc4-opencl && sudo vc4-opencl/install`";

/// How the driver is installed, or what is wrong. To have no driver is not wrong.
pub fn check() -> Result<String, String> {
    let setting = env::var_os("OCL_ICD_VENDORS").filter(|setting| !setting.is_empty());
    let vendors = setting.map_or(VENDORS.into(), PathBuf::from);
    let Some(driver) = libraries(&vendors).into_iter().find(|library| library.contains(DRIVER))
    else {
        let vendors = vendors.display();
        return Ok(format!("no driver of ours is in {vendors}; to install it, run {INSTALL}"));
    };
    exports(&driver, "clIcdGetPlatformIDsKHR")
        .map_err(|cause| format!("the driver does not load ({cause}); run {INSTALL} again"))?;
    exports(LOADER, "clGetPlatformIDs").map_err(|cause| {
        format!("the loader does not load ({cause}); run `sudo apt install ocl-icd-libopencl1`")
    })?;
    Ok(format!("ready: {driver}"))
}

/// `vendors` is a folder of `.icd` files, one such file, or a library itself.
fn libraries(vendors: &Path) -> Vec<String> {
    let is_icd = |path: &Path| path.extension() == Some(OsStr::new("icd"));
    let files = match fs::read_dir(vendors) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        // A bare name is that of a file in the usual folder.
        Err(_) if is_icd(vendors) => vec![Path::new(VENDORS).join(vendors), vendors.into()],
        Err(_) => return vec![vendors.to_string_lossy().into()],
    };
    let texts = files.iter().filter(|file| is_icd(file)).flat_map(fs::read_to_string);
    // The loader drops only a newline, so any other stray character must show as a fault here too.
    texts.map(|text| text.strip_suffix('\n').unwrap_or(&text).into()).collect()
}

#[allow(unsafe_code)]
fn exports(library: &str, symbol: &str) -> Result<(), String> {
    // SAFETY: loading runs a library's initialisers, as every OpenCL program has these two do. The
    // symbol is never used.
    let found = unsafe {
        libloading::Library::new(library)
            .and_then(|library| library.get::<*const ()>(symbol.as_bytes()).map(drop))
    };
    found.map_err(|error| error.to_string().escape_debug().to_string())
}
