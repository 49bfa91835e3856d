/// The rule files, earliest rules first. The build script and the tests both read this list.
const RULE_FILES: &[&str] = &[
    "src/opt/rules/constants.rules",
    "src/opt/rules/arithmetic.rules",
    "src/opt/rules/bits.rules",
    "src/opt/rules/conversions.rules",
    "src/opt/rules/conditions.rules",
    "src/opt/rules/memory.rules",
    "src/opt/rules/wide.rules",
    "src/opt/rules/queries.rules",
];
