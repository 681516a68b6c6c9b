//! `vc4 build` and `vc4 run`.

use super::Folder;

const SOURCE: &str = "#include \"scale.h\"
kernel void scale(global const int *x, global int *y, int2 by) {
    int i = get_global_id(0);
    y[i] = x[i] * by.x * SCALE + by.y;
}
kernel void mirror(global int *y, local int *shared) {
    shared[get_local_id(0)] = y[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = shared[get_local_size(0) - 1 - get_local_id(0)];
}";

fn bytes(numbers: [i32; 4]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("a.cl", SOURCE);
    folder.write("scale.h", "#ifndef SCALE\n#define SCALE 1\n#endif");
    folder.write("x", bytes([1, 2, 3, 4]));
    folder
}

#[track_caller]
fn expect(folder: &Folder, command: &str, status: i32, message: &str) {
    let run = folder.vc4(command);
    assert!(
        run.status == status && run.stderr.contains(message),
        "{command}: {}\n{}",
        run.status,
        run.stderr
    );
}

#[test]
fn a_source_and_its_binary_run_alike() {
    let folder = folder();
    expect(&folder, "build a.cl -o a.bin -D SCALE=10 -cl-mad-enable", 0, "");
    for program in ["a.bin", "a.bin --target firmware", "a.cl --options -DSCALE=10 -O0"] {
        let launch = "--kernel scale --global 2 --offset 1 --emulate --stats s.json";
        expect(&folder, &format!("run {program} {launch} in:x out:y:16 i32:-2,1"), 0, "");
        assert_eq!(folder.read("y"), bytes([0, -39, -59, 0]), "{program}");
        let stats: serde_json::Value = serde_json::from_slice(&folder.read("s.json")).unwrap();
        assert!(stats["instructions"].as_u64() > Some(0));
    }
    let mirror = "--kernel mirror --global 4 --local 2 --emulate inout:x local:8";
    expect(&folder, &format!("run a.bin --target firmware {mirror}"), 0, "");
    assert_eq!(folder.read("x"), bytes([2, 1, 4, 3]));
    expect(&folder, &format!("run a.bin --cpu deny {mirror}"), 0, "");
    assert_eq!(folder.read("x"), bytes([1, 2, 3, 4]));
}

#[test]
fn a_binary_with_no_code_for_the_target_gives_status_3() {
    let folder = folder();
    let mirror = "--kernel mirror --global 4 --local 2 --emulate inout:x local:8";
    expect(&folder, "build a.cl -o a.bin --target firmware", 0, "");
    expect(&folder, &format!("run a.bin {mirror}"), 3, "mirror");
}

#[test]
fn mistakes_are_named_and_change_no_file() {
    let folder = folder();
    folder.write("y", "precious");
    for (arguments, message) in [
        ("in:x inout:y", "`scale(x, y, by)` takes 3 arguments, not 2"),
        ("in:x out:y:16 f32:1,2", "for `by`: its type is `int2`"),
        ("in:x out:y:16 i32:1,5000000000", "not a valid i32"),
        ("in:x out:y:16 bytes:01", "has 8 bytes, not 1"),
        ("i32:1 out:y:16 i32:1,2", "it is a buffer"),
        ("in:gone out:y:16 i32:1,2", "cannot read `gone`"),
        ("in:x out:gone/y:16 i32:1,2", "cannot write `gone/y`"),
        ("in:y out:./y:16 i32:1,2", "cannot be given twice"),
        ("in:x out:scale.h:16 i32:1,2", "cannot be given twice"),
        ("in:y in:x i32:1,2", "given as `in:`"),
        ("in:x out:y:99999999999 i32:1,2", "for `y`"),
        ("in:x out:y:16 i32:1,2 --local 3", "does not divide"),
        ("in:x out:y:16 i32:1,2 -D SCALE=oops", "unknown name `oops`"),
        ("in:x out:y:16 i32:1,2 --options -fast", "`-fast`"),
    ] {
        expect(
            &folder,
            &format!("run a.cl --kernel scale --global 2 --emulate {arguments}"),
            1,
            message,
        );
    }
    expect(&folder, "run a.cl --kernel scal --global 2 --emulate", 1, "it has `scale`, `mirror`");
    expect(&folder, "run a.cl --kernel scale --global 1,1,1,1", 2, "three dimensions");
    expect(&folder, "build gone.cl -o y", 1, "cannot read `gone.cl`");
    expect(&folder, "build a.cl -o y -DSCALE=(", 1, "--> a.cl:4:");
    expect(&folder, "build a.cl -o scale.h", 1, "would overwrite");
    assert_eq!((folder.read("x"), folder.read("y")), (bytes([1, 2, 3, 4]), b"precious".into()));
}

#[test]
#[cfg(unix)]
fn an_endless_or_huge_input_is_refused() {
    let folder = folder();
    std::fs::File::create(folder.0.path().join("huge")).unwrap().set_len(1 << 31).unwrap();
    expect(&folder, "disasm huge", 1, "`huge`: it is larger than 1024 MiB");
    expect(&folder, "build /dev/zero -o y", 1, "`/dev/zero`: it is larger than 256 MiB");
}

#[test]
fn storing_through_a_const_parameter_is_an_error() {
    let folder = Folder::new();
    folder.write("a.cl", "kernel void k(global const int *x) {\n *(global int *)x = 1;\n}");
    expect(&folder, "build a.cl -o a.bin", 1, "--> a.cl:2:");
}

#[test]
fn listings_show_the_source_and_the_ir() {
    let folder = folder();
    let assembly = folder.vc4("build a.cl -o - --emit asm --target firmware").stdout;
    assert!(
        assembly.contains("# a.cl:4: y[i] = x[i] * by.x * SCALE + by.y;")
            && assembly.contains("thrend")
    );
    assert!(folder.vc4("build a.cl -o - --emit ir").stdout.contains("barrier"));
}
