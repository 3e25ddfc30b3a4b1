//! Tensors as NumPy's `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use half::f16;
use mnn_core::{DataType, Tensor, TensorData};
use npyz::{AutoSerialize, DType, Deserialize, NpyFile, Order, TypeChar, WriterBuilder};

/// A file that does not hold a tensor that we can use.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {path:?} as a .npy file")]
pub struct ReadError {
    path: PathBuf,
    source: io::Error,
}

/// Reads the file at `path` as [`decode`] does.
pub fn read(path: &Path, wanted: DataType) -> Result<Tensor, ReadError> {
    File::open(path)
        .and_then(|file| decode(BufReader::new(file), wanted))
        .map_err(|source| ReadError { path: path.into(), source })
}

/// Writes `tensor` as float32 or int32, in C order.
pub fn write(tensor: &Tensor, out: impl Write) -> io::Result<()> {
    fn write_as<T: AutoSerialize>(dims: &[usize], values: &[T], out: impl Write) -> io::Result<()> {
        let shape: Vec<u64> = dims.iter().map(|&dim| dim as u64).collect();
        let options = npyz::WriteOptions::new().default_dtype().shape(&shape);
        let mut writer = options.writer(out).begin_nd()?;
        values.iter().try_for_each(|value| writer.push(value))?;
        writer.finish()
    }
    match tensor.data() {
        TensorData::F32(values) => write_as(tensor.dims(), values, out),
        TensorData::I32(values) => write_as(tensor.dims(), values, out),
    }
}

/// What NumPy calls the type.
pub fn type_name(dtype: DataType) -> &'static str {
    match dtype {
        DataType::F32 => "float32",
        DataType::F16 => "float16",
        DataType::I32 => "int32",
    }
}

/// Reads an array of any real type, byte order and memory order.
///
/// Floats become f32. Integers and booleans become i32, unless `wanted` is a float type: pixels
/// are often saved as bytes.
pub fn decode(reader: impl io::Read, wanted: DataType) -> io::Result<Tensor> {
    let file = NpyFile::new(reader)?;
    let dims = file.shape().iter().map(|&dim| usize::try_from(dim).map_err(io::Error::other));
    let dims: Vec<usize> = dims.collect::<io::Result<_>>()?;
    let kind = match file.dtype() {
        DType::Plain(name) => Some((name.type_char(), name.size_field())),
        _ => None,
    };
    let data = match kind {
        Some((TypeChar::Float, 2)) => floats(file, f16::to_f32),
        Some((TypeChar::Float, 4)) => floats(file, |value: f32| value),
        Some((TypeChar::Float, 8)) => floats(file, |value: f64| value as f32),
        Some((TypeChar::Bool, _)) => integers::<bool>(file, wanted),
        Some((TypeChar::Int, 1)) => integers::<i8>(file, wanted),
        Some((TypeChar::Int, 2)) => integers::<i16>(file, wanted),
        Some((TypeChar::Int, 4)) => integers::<i32>(file, wanted),
        Some((TypeChar::Int, 8)) => integers::<i64>(file, wanted),
        Some((TypeChar::Uint, 1)) => integers::<u8>(file, wanted),
        Some((TypeChar::Uint, 2)) => integers::<u16>(file, wanted),
        Some((TypeChar::Uint, 4)) => integers::<u32>(file, wanted),
        Some((TypeChar::Uint, 8)) => integers::<u64>(file, wanted),
        _ => Err(io::Error::other(format!(
            "its elements are {}; save floats, integers or booleans",
            file.dtype().descr()
        ))),
    }?;
    Tensor::new(dims, data).map_err(io::Error::other)
}

fn floats<T: Deserialize>(
    file: NpyFile<impl io::Read>,
    convert: impl Fn(T) -> f32,
) -> io::Result<TensorData> {
    elements(file, |value| Ok(convert(value))).map(TensorData::F32)
}

fn integers<T: Deserialize + Into<i128>>(
    file: NpyFile<impl io::Read>,
    wanted: DataType,
) -> io::Result<TensorData> {
    if wanted != DataType::I32 {
        return floats(file, |value: T| value.into() as f32);
    }
    let narrow = |value: T| {
        let value = value.into();
        i32::try_from(value).map_err(|_| io::Error::other(format!("{value} does not fit in int32")))
    };
    elements(file, narrow).map(TensorData::I32)
}

/// The converted elements, in C order.
fn elements<T: Deserialize, U: Copy>(
    file: NpyFile<impl io::Read>,
    convert: impl Fn(T) -> io::Result<U>,
) -> io::Result<Vec<U>> {
    let (order, len) = (file.order(), file.len());
    let axes: Vec<_> = file.shape().iter().copied().zip(file.strides().to_vec()).collect();
    // The vector grows with what the file really holds, whatever its header claims.
    let mut values = Vec::new();
    for value in file.data().map_err(io::Error::other)? {
        let value = value.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                io::Error::other(format!("it ends after {} of its {len} elements", values.len()))
            }
            _ => error,
        });
        values.push(convert(value?)?);
    }
    if order == Order::C {
        return Ok(values);
    }
    let stored_at = |position: u64| {
        let step = |(rest, offset), &(dim, stride)| (rest / dim, offset + rest % dim * stride);
        axes.iter().rev().fold((position, 0), step).1 as usize
    };
    let reordered = (0..len).map(|position| values.get(stored_at(position)).copied());
    reordered.collect::<Option<_>>().ok_or_else(|| io::Error::other("its shape overflows"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn npy(version: u8, descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
        let order = if fortran { "True" } else { "False" };
        let header =
            format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}}}\n");
        let length = (header.len() as u32).to_le_bytes();
        let length = &length[..if version == 1 { 2 } else { 4 }];
        [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data].concat()
    }

    #[test]
    fn every_way_of_saving_an_array_gives_the_same_tensor() {
        let rows = [1u8, 2, 3, 4, 5, 6];
        let columns = [1u8, 4, 2, 5, 3, 6];
        type Encode = fn(u8) -> Vec<u8>;
        let encodings: [(&str, Encode); 7] = [
            ("<f4", |x| f32::from(x).to_le_bytes().into()),
            (">f4", |x| f32::from(x).to_be_bytes().into()),
            ("<f8", |x| f64::from(x).to_le_bytes().into()),
            (">f2", |x| f16::from(x).to_be_bytes().into()),
            ("<i8", |x| i64::from(x).to_le_bytes().into()),
            (">u2", |x| u16::from(x).to_be_bytes().into()),
            ("|u1", |x| vec![x]),
        ];
        let expected = Tensor::new([2, 3], rows.map(f32::from).to_vec()).unwrap();
        for (descr, encode) in encodings {
            for (version, fortran) in [(1, false), (1, true), (2, false), (3, true)] {
                let data = if fortran { columns } else { rows }.map(encode).concat();
                let file = npy(version, descr, fortran, "(2, 3)", &data);
                assert_eq!(decode(&*file, DataType::F32).unwrap(), expected, "{descr} {version}");
            }
        }
    }

    #[test]
    fn written_tensors_read_back() {
        let tensors = [Tensor::new([2, 1], vec![-7, 9]), Tensor::new([], vec![0.5f32])];
        for tensor in tensors.map(Result::unwrap) {
            let mut file = Vec::new();
            write(&tensor, &mut file).unwrap();
            assert_eq!(decode(&*file, tensor.dtype()).unwrap(), tensor);
        }
    }

    #[test]
    fn bad_files_are_refused_with_the_cause() {
        let wide = (1i64 << 40).to_le_bytes();
        let files = [
            (npy(1, "<i8", false, "(1,)", &wide), "1099511627776 does not fit"),
            (npy(1, "<c8", false, "(1,)", &wide), "'<c8'"),
            (npy(1, "<f4", true, "(1000000, 1000000)", &wide), "ends after 2 of"),
            (npy(1, "<f4", false, "(4294967296, 4294967296)", &[]), "do not describe"),
        ];
        for (file, cause) in files {
            let message = decode(&*file, DataType::I32).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
