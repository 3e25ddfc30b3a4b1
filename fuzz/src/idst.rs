//! The decoders of quantised weights, reached as a user reaches them: through a model file.

use flatbuffers::{FlatBufferBuilder, field_index_to_field_offset as slot};
use mnn_core::graph::Operator;
use mnn_core::{Model, Result};

const CONVOLUTION_OP: i32 = 12;
const CONVOLUTION_TABLE: u8 = 9;

/// Loads and decodes a convolution whose IDST stream is `data` after its first three bytes. Those
/// give the stream's form, the number of its scales, and their value.
pub fn idst(data: &[u8]) -> Result<usize> {
    let &[form, scales, scale, ref stream @ ..] = data else { return Ok(0) };
    let scales = vec![f32::from_bits(u32::from(scale) << 24); scales.into()];
    let model = Model::from_bytes(model(form, &scales, stream))?;
    let Operator::Convolution(conv) = &model.graph().nodes[0].op else { unreachable!() };
    let weights = &conv.filter.as_ref().expect("the filter is stored").weights;
    assert_eq!(weights.decode().len(), weights.len());
    Ok(weights.len())
}

/// An input, then a 1×1 convolution to one channel, which takes any number of weights.
fn model(form: u8, scales: &[f32], stream: &[u8]) -> Vec<u8> {
    const INPUT_OP: i32 = 34;
    let mut file = FlatBufferBuilder::new();
    macro_rules! table {
        ($($slot:literal => $value:expr),*) => {{
            let table = file.start_table();
            $(file.push_slot_always(slot($slot), $value);)*
            file.end_table(table)
        }};
    }
    let bit = |position: u8| i32::from(form >> position & 1);
    let (sparse, has_pairs, wide_dims, lowest) = (bit(0), bit(1), bit(2) == 1, -(bit(3) << 3));
    let (stream, scales) = (file.create_vector(stream), file.create_vector(scales));
    let quantised = table!(
        0 => stream, 1 => scales, 2 => 1 + sparse, 4 => 1f32, 8 => lowest, 9 => has_pairs,
        11 => wide_dims
    );
    let common = table!(10 => 1);
    let parameters = table!(0 => common, 3 => quantised);

    let [first, second] = [0, 1].map(|tensor| file.create_vector(&[tensor]));
    let input = table!(4 => first, 5 => INPUT_OP);
    let conv = table!(
        0 => first, 1 => CONVOLUTION_TABLE, 2 => parameters, 4 => second, 5 => CONVOLUTION_OP
    );
    let names = ["x", "y"].map(|name| file.create_string(name));
    let (ops, names) = (file.create_vector(&[input, conv]), file.create_vector(&names));
    let net = table!(3 => ops, 7 => names);
    file.finish_minimal(net);
    file.finished_data().to_vec()
}
