//! An incremental optimizing compiler back end: the library and the weir command.
