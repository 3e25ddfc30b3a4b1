//! Arguments of the form `[NAME=]VALUE`, in which either part may hold `=`.

use std::path::Path;

use mnn_core::Model;

use crate::WrongCall;

/// The tensor that `argument` is for, and its value.
///
/// It is split at the first `=` that follows a name. Without one, it is for the only tensor in
/// `usual`, which are the model's inputs or outputs, as `role` says.
pub fn split<'a>(
    argument: &'a str,
    role: &str,
    usual: &[String],
    is_name: impl Fn(&str) -> bool,
) -> Result<(String, &'a str), WrongCall> {
    let mut splits =
        argument.match_indices('=').map(|(at, _)| (&argument[..at], &argument[at + 1..]));
    if let Some((name, value)) = splits.find(|(name, _)| is_name(name)) {
        return Ok((name.into(), value));
    }
    match (argument.split_once('=').filter(|_| !is_path(argument)), usual) {
        (None, [name]) => Ok((name.clone(), argument)),
        (None, _) => Err(WrongCall(format!(
            "write NAME={argument}, to say which of the {role}s {usual:?} is meant"
        ))),
        (Some((name, _)), _) => Err(WrongCall(format!(
            "the model has no {role} {name:?}; it has {usual:?}. If the `=` is part of a file's \
             name, write NAME= before that"
        ))),
    }
}

/// Whether each `=` is in the name of a file or a folder that exists, as in `lr=0.1/new.npy`.
fn is_path(argument: &str) -> bool {
    let mut parts = Path::new(argument).ancestors();
    parts
        .find(|part| part.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'=')))
        .is_some_and(Path::exists)
}

/// For each of the model's inputs, the value that `arguments` give it.
pub fn per_input<'a>(
    model: &Model,
    arguments: &'a [String],
) -> Result<Vec<Option<&'a str>>, WrongCall> {
    let names: Vec<String> = model.inputs().iter().map(|input| input.name.clone()).collect();
    let mut values = vec![None; names.len()];
    for argument in arguments {
        let (name, value) =
            split(argument, "input", &names, |name| names.iter().any(|n| n == name))?;
        for (_, slot) in names.iter().zip(&mut values).filter(|(other, _)| **other == name) {
            if slot.replace(value).is_some() {
                return Err(WrongCall(format!("input {name:?} is given twice")));
            }
        }
    }
    Ok(values)
}
