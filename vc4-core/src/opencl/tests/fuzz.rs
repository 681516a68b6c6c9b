//! Damages valid programs at random. Each must give errors that can be shown, or IR that verifies.
//!
//! `VC4_FUZZ_RUNS` sets how many programs are tried; each one's number is its seed.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{rendered, translate_files};

/// Words are separated by spaces, and a `;;` ends a line.
const PROGRAMS: [&str; 4] = [
    "# define JOIN( a , b ) a ## b ;; # define TEXT( ... ) # __VA_ARGS__ ;; # include \"b.h\" ;; \
     # if defined ( JOIN ) && 1 << 3 > 'a' / 2 ? 1 : 0 ;; # error no ;; # elif ! N ;; # line 7 ;; \
     constant char s [ ] = TEXT ( a , \"b\" ) ; ;; # else ;; # undef N ;; # endif ;; \
     kernel void k ( global JOIN ( int , 4 ) * a ) { ;; # pragma unroll 2 ;; \
     for ( int i = 0 ; i < __LINE__ ; i ++ ) a [ i ] = s [ i ] ; _Pragma ( \"once\" ) /* c */ }",
    "typedef struct s { char c ; float4 v [ 2 ] ; union { int i ; global int * p ; } ; } S ; \
     struct __attribute__ ( ( packed ) ) t { char c ; long l [ 2 ] ; } ; enum e { A , B = 3 } ; \
     constant int table [ ] = { 1 , [ B ] = 2 } ; constant int * constant first = & table [ 1 ] ; \
     S f ( S s , int n ) { s . v [ n ] . xy += 1 ; return n ? s : ( S ) { . c = 1 , { 2 } } ; } \
     kernel void k ( global int * a , struct t t , local short * l ) { S s = { 0 } ; s . p = a ; \
     * a = f ( s , * first ) . c + sizeof ( S ) + t . l [ * l ] + ( a - s . p ) ; t = t ; }",
    "kernel void k ( global uint * a , long n ) { int i = 0 ; bool b = a ; top : \
     switch ( n ) { case 1 : case 2 : i ++ ; default : do { if ( i > 3 || a [ i ] ) break ; \
     else continue ; case 5 : i <<= 1 ; } while ( -- i && ! b ) ; } while ( ( { i < 9 ; } ) ) \
     { i = ( char ) ~ i % 3 , a += 1 ; if ( a == NULL ) return ; } if ( * a ) goto top ; }",
    "kernel void k ( global float * a , global half * h , uchar8 u , local float * l ) { \
     float4 v = ( float4 ) ( vload2 ( 0 , a ) , 1 , 0x1p2f ) ; int4 m = v < 0.5 ; float3 w ; \
     v = m ? fract ( v , & v ) : clamp ( v , 0 , 1 ) ; w . hi = v . odd ; v [ m . x ] = length ( w ) ; \
     vstore_half4_rtz ( shuffle ( v , as_uint4 ( m ) ) , get_global_id ( 0 ) , h ) ; \
     u = rotate ( convert_uchar8_sat ( as_long ( u ) * ( long8 ) ( 2 ) ) , u ) >> any ( m ) ; \
     event_t e = async_work_group_copy ( l , a , 4 , 0 ) ; wait_group_events ( 1 , & e ) ; \
     * a = atomic_xchg ( a , select ( 1 , ldexp ( * l , 2 ) , upsample ( u . s0 , u . s7 ) ) ) ; }",
];

const ODD_WORDS: &str = "\\ \" ' \u{e9} \r /* // ... -> 0 -1 4294967295 1e99 void const static extern ulong16 half \
    double ifdef ifndef vec_step __typeof__ aligned overloadable ext_vector_type mad_sat cross abs";

fn damaged(seed: u64) -> String {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    let mut below = |end: usize| random.random_range(0..end);
    let mut words: Vec<&str> = PROGRAMS[below(PROGRAMS.len())].split_whitespace().collect();
    let all: Vec<&str> =
        PROGRAMS.iter().chain([&ODD_WORDS]).flat_map(|text| text.split(' ')).collect();
    for _ in 0..=below(3) * below(3) {
        let (at, other) = (below(words.len()), all[below(all.len())]);
        let end = words.len().min(at + 1 + below(6));
        match below(8) {
            0 => words.insert(at, other),
            1 if at > 0 => drop(words.drain(at..end)),
            2 => {
                let (copy, to) = (words[at..end].to_vec(), below(words.len()));
                words.splice(to..to, copy);
            }
            3 => words[at] = other,
            // A word of the same sort usually parses, and so reaches the later stages.
            _ => {
                let is_alike = |word: &&&str| {
                    word.starts_with(char::is_alphanumeric)
                        == words[at].starts_with(char::is_alphanumeric)
                };
                let alike: Vec<&str> =
                    words.iter().chain([&other; 40]).filter(is_alike).copied().collect();
                words[at] = alike[below(alike.len())];
            }
        }
    }
    words.join(" ")
}

fn try_program(words: &str) -> String {
    let source = words.replace(";;", "\n");
    rendered(&translate_files(&[("a.cl", source.as_bytes()), ("b.h", b"#define N 0")], ""))
}

#[test]
fn damaged_programs_are_refused_or_compile() {
    for program in PROGRAMS {
        assert_eq!(try_program(program), "");
    }
    let runs = std::env::var("VC4_FUZZ_RUNS").map_or(500, |runs| runs.parse().unwrap());
    let mut accepted = 0;
    for seed in 0..runs {
        let program = damaged(seed);
        match std::panic::catch_unwind(|| try_program(&program)) {
            Ok(messages) => accepted += u64::from(!messages.contains("error")),
            Err(_) => panic!("seed {seed}: {program}"),
        }
    }
    assert!(accepted > runs / 50, "only {accepted} programs reached the IR");
}
