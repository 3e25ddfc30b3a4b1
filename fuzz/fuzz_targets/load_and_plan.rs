//! Feeds [`mnn_fuzz::load_and_plan`].

#![cfg_attr(fuzzing, no_main)]

mnn_fuzz::target!(mnn_fuzz::load_and_plan);
