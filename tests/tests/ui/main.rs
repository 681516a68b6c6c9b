//! What authors see when a kernel or a launch is wrong. `TRYBUILD=overwrite` rewrites the messages.

#[test]
fn mistakes_are_errors_that_say_what_to_write() {
    trybuild::TestCases::new().compile_fail("tests/ui/cases/*.rs");
}
