//! What the front end says of good, bad and hostile text. `tests/opencl` in the workspace's test
//! package checks what the compiled code computes.

mod errors;
mod fuzz;
mod limits;
mod preprocessor;

use std::io::ErrorKind;
use std::path::Path;

use super::{Options, Translation};
use crate::ir;

fn loader<'a>(files: &'a [(&str, &[u8])]) -> impl FnMut(&Path) -> std::io::Result<Vec<u8>> + 'a {
    |path| {
        let file = files.iter().find(|(name, _)| path == Path::new(name));
        file.map(|(_, bytes)| bytes.to_vec()).ok_or(ErrorKind::NotFound.into())
    }
}

/// Translates the first file, and verifies its kernels.
fn translate_files(files: &[(&str, &[u8])], options: &str) -> Translation {
    let options = Options::default().parse(options).unwrap().clone();
    let translation = super::translate(Path::new(files[0].0), &options, &mut loader(files));
    for kernel in &translation.kernels {
        ir::verify(&kernel.function).unwrap();
    }
    translation
}

fn translate(source: &str) -> Translation {
    translate_files(&[("a.cl", source.as_bytes())], "")
}

fn rendered(translation: &Translation) -> String {
    let render = |diagnostic| translation.sources.render(diagnostic, false) + "\n";
    translation.diagnostics.iter().map(render).collect()
}

#[test]
fn files_as_editors_save_them_compile_alike() {
    let clean = "#define TWICE(x) \\\n  ((x) * 2) // caf@\nkernel void k(global int *a) {\n    /* @ */ a[0] = TWICE(__LINE__);\n}\n";
    let code = |bytes: &[u8]| {
        let translation = translate_files(&[("a.cl", bytes)], "");
        assert_eq!(rendered(&translation), "");
        let function = &translation.kernels[0].function;
        (function.to_string(), translation.sources.locate(function.span))
    };
    let latin_1: Vec<u8> =
        clean.bytes().map(|byte| if byte == b'@' { 0xe9 } else { byte }).collect();
    assert_eq!(code(&latin_1), code(clean.as_bytes()));
    for variant in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \n"),
        clean.replace('@', "\u{e9}"),
        clean.trim_end().into(),
        format!("\u{feff}{clean}"),
        format!("{clean}\x1a"),
        format!("{clean}\0"),
    ] {
        assert_eq!(code(variant.as_bytes()), code(clean.as_bytes()), "{variant:?}");
    }
    let utf_16: Vec<u8> = clean.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(rendered(&translate_files(&[("a.cl", &utf_16)], "")).contains("UTF-16"));
}

#[test]
fn options_are_obeyed_or_refused_by_name() {
    let source = b"#if __FAST_RELAXED_MATH__ && N == 4 && ONE && !defined(GONE) && __OPENCL_C_VERSION__ == 110\n#warning yes\n#endif";
    let say = |options: &str| {
        let options = format!(
            "-D \"N=2 + 2\" -DONE -DGONE -U GONE -cl-std=CL1.1 -cl-fast-relaxed-math {options}"
        );
        rendered(&translate_files(&[("a.cl", source)], &options))
    };
    assert!(say("").starts_with("warning: #warning yes"));
    assert!(say("-Werror").starts_with("error: #warning yes"));
    assert_eq!(say("-w"), "");
    assert_eq!(say("-w -cl-uniform-work-group-size -cl-no-subgroup-ifp -g"), "");
    for (options, message) in [
        ("-D", "needs a value"),
        ("-x", "`-x`"),
        ("-cl-std=CL2.0", "not supported"),
        ("\"", "quote"),
    ] {
        assert!(
            Options::default().parse(options).unwrap_err().message.contains(message),
            "{options}"
        );
    }
}
