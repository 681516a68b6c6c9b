//! Building, linking, binaries and the cache.

use std::ffi::CString;
use std::fs;
use std::ptr::{null, null_mut};

use crate::client::*;

/// What the program's kernel stores.
fn result(client: &Client, program: cl_program) -> i32 {
    let buffer = client.buffer(&[0]);
    client.launch(kernel_of(program), 1, &[buffer]);
    client.read(buffer)[0]
}

fn built(client: &Client, text: &str, options: &str) -> cl_program {
    let program = client.source(text);
    assert_eq!(build(program, options), CL_SUCCESS, "{}", client.log(program));
    program
}

/// It may include `point.h`.
fn compiled(client: &Client, text: &str) -> cl_program {
    let (program, mut name) = (client.source(text), c"point.h".as_ptr());
    let header = client.source("struct point { int x, y; }; inline int two(void) { return 2; }");
    ok!(clCompileProgram(program, 0, null(), null(), 1, &header, &mut name, None, null_mut()));
    program
}

fn link(client: &Client, options: &str, inputs: &[cl_program]) -> (cl_program, cl_int) {
    let (options, count, mut code) = (CString::new(options).unwrap(), inputs.len() as u32, 1);
    let (options, inputs) = (options.as_ptr(), inputs.as_ptr());
    (
        cl!(clLinkProgram(
            client.context,
            0,
            null(),
            options,
            count,
            inputs,
            None,
            null_mut(),
            &mut code
        )),
        code,
    )
}

fn binary(program: cl_program) -> Vec<u8> {
    let mut bytes = vec![0u8; number(info!(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES)))];
    let mut room = bytes.as_mut_ptr();
    ok!(clGetProgramInfo(
        program,
        CL_PROGRAM_BINARIES,
        size_of_val(&room),
        (&raw mut room).cast(),
        null_mut()
    ));
    bytes
}

fn load(client: &Client, bytes: &[u8]) -> Result<cl_program, cl_int> {
    let mut first = bytes.as_ptr();
    create!(clCreateProgramWithBinary(
        client.context,
        1,
        &client.device,
        &bytes.len(),
        &mut first,
        null_mut()
    ))
}

#[test]
fn linked_files_share_functions_and_constants_and_keep_the_rest_apart() {
    let client = Client::new();
    let main = "#include \"point.h\"
        typedef int T; extern constant int table[]; int area(struct point);
        static T own(void) { return 1000; }
        kernel void k(global int *a) { *a = own() + area((struct point){3, 4}) + table[two()]; }";
    let area = "#include <point.h>
        typedef float T; static T own(void) { return 2.5f; }
        int area(struct point p) { return p.x * p.y * own() * two(); }";
    let parts =
        [area, "constant int table[3] = {100, 200, 300};"].map(|text| compiled(&client, text));
    let library = load(&client, &binary(link(&client, "-create-library", &parts).0)).unwrap();
    let (program, code) = link(&client, "", &[compiled(&client, main), library]);
    assert_eq!(code, CL_SUCCESS, "{}", client.log(program));
    assert_eq!(result(&client, program), 1360);
}

#[test]
fn a_failed_link_says_why() {
    let client = Client::new();
    let main = "int f(int); kernel void k(global int *a) { *a = f(1); }";
    for (other, message) in [
        ("static int f(int x) { return x; }", "`f` is declared but never defined"),
        ("int f(float x) { return x; }", "`f` is declared with two different types"),
        ("kernel void k(global int *a) {}", "`k` is defined twice"),
    ] {
        let (program, code) = link(&client, "", &[main, other].map(|text| compiled(&client, text)));
        assert_eq!(code, CL_LINK_PROGRAM_FAILURE);
        assert!(client.log(program).contains(message), "{}", client.log(program));
    }
}

#[test]
fn the_log_has_errors_and_each_warning_once() {
    let client = Client::new();
    let wrong = client.source("kernel void k() {\n missing = 1; }");
    assert_eq!(build(wrong, ""), CL_BUILD_PROGRAM_FAILURE);
    assert!(client.log(wrong).contains("source.cl:2:2"));
    assert_eq!(create!(clCreateKernel(wrong, c"k".as_ptr())), Err(CL_INVALID_PROGRAM_EXECUTABLE));
    assert_eq!(build(wrong, "--unheard-of"), CL_INVALID_BUILD_OPTIONS);
    let warned = built(&client, "#warning careful\nkernel void k() {}", "");
    assert_eq!(client.log(warned).matches("warning: #warning careful").count(), 1);
}

#[test]
fn a_changed_header_or_option_is_compiled_again_and_a_binary_needs_neither() {
    let (client, folder) = (Client::new(), tempfile::tempdir().unwrap());
    let text = "#include \"n.h\"\nkernel void k(global int *a) { *a = N + M; }";
    let mut kept = Vec::new();
    for (n, m) in [(10, 1), (20, 1), (20, 2)] {
        fs::write(folder.path().join("n.h"), format!("#define N {n}")).unwrap();
        let program = built(&client, text, &format!("-D M={m} -I \"{}\"", folder.path().display()));
        assert_eq!(result(&client, program), n + m);
        kept = binary(program);
    }
    drop(folder);
    let program = load(&client, &kept).unwrap();
    assert_eq!(build(program, ""), CL_SUCCESS);
    assert_eq!(result(&client, program), 22);
    *kept.last_mut().unwrap() ^= 1;
    assert_eq!(load(&client, &kept), Err(CL_INVALID_BINARY));
}

#[test]
fn a_cached_kernel_is_used_until_it_is_damaged() {
    use std::os::unix::fs::MetadataExt;
    let client = Client::new();
    // The warning is in the entry, and tells it from those of other tests and other runs.
    let mark =
        format!("{:?} in {}", std::time::SystemTime::now(), std::process::id()).replace(' ', "");
    let text = format!("#warning {mark}\nkernel void k(global int *a) {{ *a = 9; }}");
    let run = || assert_eq!(result(&client, built(&client, &text, "")), 9);
    run();
    let entries = fs::read_dir(concat!(env!("CARGO_TARGET_TMPDIR"), "/vc4-opencl")).unwrap();
    let is_marked = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(&mark);
    let mut paths = entries.flatten().map(|entry| entry.path());
    let path = paths.find(|path| fs::read(path).is_ok_and(is_marked)).unwrap();
    let (whole, file) = (fs::read(&path).unwrap(), path.metadata().unwrap().ino());
    run();
    assert_eq!(path.metadata().unwrap().ino(), file);
    fs::write(&path, &whole[..whole.len() / 2]).unwrap();
    run();
    assert_eq!(fs::read(&path).unwrap(), whole);
}

#[test]
fn a_kernel_describes_its_parameters_and_attributes() {
    let client = Client::new();
    let source = "__attribute__((vec_type_hint(float4), reqd_work_group_size(4, 2, 1)))
        kernel void k(global const float4 *restrict in, sampler_t unused) { local int a[5]; a[0] = 1; }";
    let kernel = kernel_of(built(&client, source, "-cl-kernel-arg-info"));
    let attributes = text(info!(clGetKernelInfo(kernel, CL_KERNEL_ATTRIBUTES)));
    assert_eq!(attributes, "vec_type_hint(float4) reqd_work_group_size(4,2,1)");
    assert_eq!(text(info!(clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_TYPE_NAME))), "float4*");
    let qualifiers: u64 =
        number(info!(clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_TYPE_QUALIFIER)));
    assert_eq!(qualifiers, (CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT).into());
    let local = info!(clGetKernelWorkGroupInfo(kernel, client.device, CL_KERNEL_LOCAL_MEM_SIZE));
    assert_eq!(number::<u64>(local), 20);
}

#[test]
fn rust_programs_get_the_same_compiler() {
    use vc4_core::{Compiler, Source};
    use vc4_runtime::{Arg, Device, Program, Target};
    let main = Source::new("int f(void); kernel void k(global int *a) { *a = f(); }");
    let other = Source::new("#include \"n.h\"\nint f(void) { return N + M; }");
    let compiler = Compiler::new([main, other.header("n.h", "#define N 4").options("-D M=3")]);
    let program = unsafe { Program::from_bytes(&compiler.compile().unwrap().binary) }.unwrap();
    for gpu in [Target::Drm, Target::Firmware].map(Device::emulator) {
        let mut buffer = gpu.zeros::<i32>(1).unwrap();
        program.launch(&gpu, "k", 1, &[Arg::buffer_mut(&mut buffer)]).unwrap();
        assert_eq!(buffer.to_vec().unwrap(), [7]);
    }
}
