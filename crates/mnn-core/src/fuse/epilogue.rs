//! Moves an activation, a residual and a final clamp into the convolution before them.

use mnn_core_api::op::{Activation, BinaryOp, Epilogue, Stage};

use super::Editor;
use super::after_conv::AfterConv;
use super::pipe::other_input;

pub(super) fn absorb(editor: &mut Editor<'_>, index: usize) -> Option<()> {
    let all = AfterConv::all(editor, index);
    all.into_iter().find_map(|found| absorbed(found)?.merge(editor, index))
}

/// `found`, with its pipe as part of the epilogue.
pub(super) fn absorbed(mut found: AfterConv) -> Option<AfterConv> {
    let epilogue = &mut found.conv.epilogue;
    for &stage in &found.pipe.stages {
        match stage {
            Stage::Activate(activation) => activate(epilogue, activation)?,
            _ if !epilogue.residual => {
                let residual = other_input(stage, BinaryOp::Add)?;
                epilogue.residual = true;
                found.node.inputs.push(found.pipe.inputs[residual].clone());
            }
            _ => return None,
        }
    }
    Some(found)
}

fn activate(epilogue: &mut Epilogue, next: Activation) -> Option<()> {
    let current = if epilogue.residual { &mut epilogue.last } else { &mut epilogue.first };
    *current = match (*current, next) {
        (current, Activation::Identity) => current,
        (Activation::Identity, Activation::Clamp(..)) => next,
        (Activation::Identity, _) if !epilogue.residual => next,
        (Activation::Clamp(a, b), Activation::Clamp(c, d)) => {
            let (lower, upper) = super::form::both_clamps((a, b), (c, d))?;
            Activation::Clamp(lower, upper)
        }
        _ => return None,
    };
    Some(())
}
