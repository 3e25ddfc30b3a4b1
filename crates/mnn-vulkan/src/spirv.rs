//! The little that the backend reads and changes in a SPIR-V module.

use std::iter::successors;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

const OP_EXTENSION: u32 = 10;
const OP_EXECUTION_MODE: u32 = 16;
const OP_CAPABILITY: u32 = 17;

const MODE_PRESERVE: u32 = 4461;
const CAPABILITY_FLOAT16: u32 = 9;
const CAPABILITY_PRESERVE: u32 = 4466;
const CAPABILITY_COOPERATIVE_MATRIX: u32 = 6022;

pub(crate) fn has_header(module: &[u32]) -> bool {
    module.len() > HEADER_WORDS && module[0] == MAGIC
}

pub(crate) fn uses_cooperative_matrices(module: &[u32]) -> bool {
    declares(module, CAPABILITY_COOPERATIVE_MATRIX)
}

fn declares(module: &[u32], capability: u32) -> bool {
    let declaration = instruction(OP_CAPABILITY, &[capability]);
    starts(module).any(|start| module[start..].starts_with(&declaration))
}

/// Forbids the compiler to assume that floats are finite. This saves building every shader
/// twice, for devices with and without `VK_KHR_shader_float_controls`.
pub(crate) fn preserve_nan(module: &mut Vec<u32>) {
    let opcode = |start: &usize| module[*start] & 0xffff;
    let after_capabilities = starts(module).find(|start| opcode(start) != OP_CAPABILITY);
    let first_mode = starts(module).find(|start| opcode(start) == OP_EXECUTION_MODE);
    let (Some(declarations), Some(modes)) = (after_capabilities, first_mode) else { return };

    let entry_point = module[modes + 1];
    let widths: &[u32] = if declares(module, CAPABILITY_FLOAT16) { &[16, 32] } else { &[32] };
    let mode = |&width: &u32| instruction(OP_EXECUTION_MODE, &[entry_point, MODE_PRESERVE, width]);
    module.splice(modes..modes, widths.iter().flat_map(mode));
    let name = b"SPV_KHR_float_controls\0\0".as_chunks().0.iter().copied().map(u32::from_le_bytes);
    let capability = instruction(OP_CAPABILITY, &[CAPABILITY_PRESERVE]);
    let extension = instruction(OP_EXTENSION, &name.collect::<Vec<_>>());
    module.splice(declarations..declarations, [capability, extension].concat());
}

fn instruction(opcode: u32, operands: &[u32]) -> Vec<u32> {
    [&[(operands.len() as u32 + 1) << 16 | opcode], operands].concat()
}

/// The position of each instruction.
fn starts(module: &[u32]) -> impl Iterator<Item = usize> {
    let next = |&start: &usize| Some(start + (module.get(start)? >> 16).max(1) as usize);
    successors(Some(HEADER_WORDS), next).take_while(|&start| start < module.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn additions_go_to_their_own_sections() {
        let (memory_model, entry_point) = (14, 15);
        let mut module = [
            vec![MAGIC, 0x1_0300, 0, 9, 0],
            instruction(OP_CAPABILITY, &[1]),
            instruction(memory_model, &[0, 1]),
            instruction(entry_point, &[5, 4, 0]),
            instruction(OP_EXECUTION_MODE, &[4, 17, 64, 1, 1]),
        ]
        .concat();
        preserve_nan(&mut module);
        let opcodes: Vec<_> = starts(&module).map(|start| module[start] & 0xffff).collect();
        assert_eq!(opcodes, [17, 17, 10, 14, 15, 16, 16]);
        assert!(module.windows(4).any(|words| words == [0x4_0010, 4, 4461, 32]));
    }
}
