//! Feeds [`mnn_fuzz::idst`].

#![cfg_attr(fuzzing, no_main)]

mnn_fuzz::target!(mnn_fuzz::idst);
