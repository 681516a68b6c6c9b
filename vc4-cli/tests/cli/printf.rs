//! What an OpenCL kernel prints. PoCL gives the same text.

use super::Folder;

const KERNEL: &str = r#"constant char NAMED[] = "named %d\n";
kernel void k(int step) {
    int i = get_global_id(0), n = i * step;
    float floats[] = {0.0f, -123456.789f, 1e-5f, INFINITY}, x = floats[i];
    printf("%d|%-6i|%+06d|% .4d|%.0d|%u|%#o|%#X|%hhd|%hu|%lx|%c%%\n", n, n, n, n, n, n, n, n, n, n, (long)n << 8, 'a' + i);
    printf("%f|%#.0f|%+09.2F|%.2e|%g|%#G|%a|%.1A\n", x, x, x, x, x, x, x, x);
    printf("%v2hld|%#v2hhx|%.1v3hlf|", (int2)(n, 1), (uchar2)(n, 255), (float3)(x, 1, 2));
    printf("%s|%-4s|%.2s|%s|{u32} é\n", "%n", "ab", "abc", i & 1 ? "odd" : "even");
    if (i == 1) printf(NAMED, printf(""));
}"#;

const PRINTED: &str = "\
0|0     |+00000| 0000||0|0|0|0|0|0|a%
0.000000|0.|+00000.00|0.00e+00|0|0.00000|0x0p+0|0X0.0P+0
0,1|0,0xff|0.0,1.0,2.0|%n|ab  |ab|even|{u32} é
-129|-129  |-00129|-0129|-129|4294967167|037777777577|0XFFFFFF7F|127|65407|ffffffffffff7f00|b%
-123456.789062|-123457.|-123456.79|-1.23e+05|-123457|-123457.|-0x1.e240cap+16|-0X1.EP+16
-129,1|0x7f,0xff|-123456.8,1.0,2.0|%n|ab  |ab|odd|{u32} é
named 0
-258|-258  |-00258|-0258|-258|4294967038|037777777376|0XFFFFFEFE|-2|65278|fffffffffffefe00|c%
0.000010|0.|+00000.00|1.00e-05|1e-05|1.00000E-05|0x1.4f8b58p-17|0X1.5P-17
-258,1|0xfe,0xff|0.0,1.0,2.0|%n|ab  |ab|even|{u32} é
-387|-387  |-00387|-0387|-387|4294966909|037777777175|0XFFFFFE7D|125|65149|fffffffffffe7d00|d%
inf|inf|     +INF|inf|inf|INF|inf|INF
-387,1|0x7d,0xff|inf,1.0,2.0|%n|ab  |ab|odd|{u32} é
";

fn run(source: &str, target: &str) -> super::Run {
    let folder = Folder::new();
    folder.write("a.cl", source);
    folder.vc4(&format!("run a.cl --emulate --target {target} --kernel k --global 4 i32:-129"))
}

#[test]
fn printf_has_the_conversions_of_c_and_vectors() {
    for target in ["drm", "firmware"] {
        let run = run(KERNEL, target);
        assert_eq!((run.status, &*run.stdout), (0, PRINTED), "{target}: {}", run.stderr);
        let warning = "`k` will run on the CPU on the drm target: a shader cannot print";
        assert_eq!(run.stderr.contains(warning), target == "drm", "{}", run.stderr);
    }
}

#[test]
fn each_item_of_a_group_keeps_its_lines_together_across_a_barrier() {
    let source = r#"kernel void k(int step) {
        local int tile[4];
        int l = get_local_id(0);
        printf("%d:", tile[l] = l * step);
        barrier(CLK_LOCAL_MEM_FENCE);
        printf("%d ", tile[3 - l]);
    }"#;
    for target in ["drm --local 4", "firmware --local 4"] {
        assert_eq!(run(source, target).stdout, "0:-387 -129:-258 -258:-129 -387:0 ", "{target}");
    }
}

#[test]
fn what_an_item_printed_before_an_endless_loop_appears() {
    let source = r#"kernel void k(int step) {
        printf("before\n");
        uint n = get_global_id(0);
        while (n * n != 2) n += step;
        printf("%u\n", n);
    }"#;
    let run = run(source, "drm");
    assert_eq!(run.stdout, "before\n");
    assert!(run.status != 0 && run.stderr.contains("ran for too long"), "{}", run.stderr);
}
