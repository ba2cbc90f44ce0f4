//! The lane-guard policy language: parser, syntax tree, formatter and standard command grammar.
