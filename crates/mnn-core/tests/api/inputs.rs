//! Inputs as bytes and halves, camera frames, and tensors that stay on the device.

use std::sync::atomic::Ordering::SeqCst;

use mnn_core::graph::Layout;
use mnn_core::{
    Config, DataType, DeviceBuffer, Error, GraphBuilder, Precision, Preprocess, Result, Runtime,
    Tensor, TensorView, f16,
};

use crate::mock::{Mock, cpu};
use crate::networks::{Net, assert_close, block, checked, image};

#[test]
fn bytes_and_halves_are_the_floats_that_they_stand_for() {
    let dims = [1, 3, 5, 7];
    let bytes: Vec<u8> = (0..105).map(|i| (i * 37 % 256) as u8).collect();
    let floats: Vec<f32> = bytes.iter().copied().map(f32::from).collect();
    let halves: Vec<f16> = bytes.iter().copied().map(f16::from).collect();
    let mut half_device = Mock::new();
    half_device.limits.half_storage = true;
    half_device.registry = Default::default();
    for runtime in [cpu(), half_device.open().0] {
        let config = Config { precision: Precision::F16, ..checked() };
        let mut session = runtime.session(&block(), &config).unwrap();
        let mut run = |view| session.submit(&[view]).and_then(|()| session.finish()).unwrap();
        let expected = run(TensorView::f32(&dims, &floats));
        assert_eq!(run(TensorView::u8(&dims, &bytes)), expected);
        assert_eq!(run(TensorView::f16(&dims, &halves)), expected);
    }
}

/// What a model of two channels in `layout` sees of a frame with 4 rows of 6 pixels, whose pixel
/// `(y, x)` is `[10y + x, 100]`.
fn seen(layout: Layout, steps: Preprocess) -> Result<Vec<Tensor>> {
    let mut graph = GraphBuilder::new();
    let x = graph.typed_input("x", &[1, 2, 2, 2], DataType::F32, layout);
    let config = Config { preprocess: [("x".to_owned(), steps)].into(), ..checked() };
    let mut session = cpu().session(&graph.build(&[x])?, &config)?;
    let frame: Vec<u8> = (0..24).flat_map(|i| [i / 6 * 10 + i % 6, 100]).collect();
    session.submit(&[TensorView::u8(&[1, 4, 6, 2], &frame)])?;
    session.finish()
}

#[test]
fn a_frame_is_cropped_resized_and_normalised() {
    let steps = Preprocess {
        crop: Some([2..4, 1..5]),
        size: Some([1, 2]),
        mean: vec![0.5, 90.0],
        scale: vec![2.0],
        ..Preprocess::default()
    };
    for (layout, dims, values) in [
        (Layout::Nchw, [1, 2, 1, 2], [52.0, 56.0, 20.0, 20.0]),
        (Layout::Nc4hw4, [1, 2, 1, 2], [52.0, 56.0, 20.0, 20.0]),
        (Layout::Nhwc, [1, 1, 2, 2], [52.0, 20.0, 56.0, 20.0]),
    ] {
        let expected = [Tensor::new(dims, values.to_vec()).unwrap()];
        assert_close(&seen(layout, steps.clone()).unwrap(), &expected, 1e-6);
    }
}

#[test]
fn a_letterbox_centres_the_frame() {
    let steps = Preprocess { size: Some([2, 6]), letterbox: Some(7.0), ..Preprocess::default() };
    let rows = [
        [7.0, 5.5, 7.5, 9.5, 7.0, 7.0],
        [7.0, 25.5, 27.5, 29.5, 7.0, 7.0],
        [7.0, 100.0, 100.0, 100.0, 7.0, 7.0],
        [7.0, 100.0, 100.0, 100.0, 7.0, 7.0],
    ];
    let expected = [Tensor::new([1, 2, 2, 6], rows.concat()).unwrap()];
    assert_close(&seen(Layout::Nchw, steps).unwrap(), &expected, 1e-6);
}

#[test]
fn steps_that_do_not_suit_the_frame_are_refused() {
    let plain = Preprocess::default;
    for steps in [
        Preprocess { crop: Some([0..5, 0..6]), ..plain() },
        Preprocess { crop: Some([0..4, 3..3]), ..plain() },
        Preprocess { size: Some([0, 4]), ..plain() },
        Preprocess { size: Some([usize::MAX, 4]), ..plain() },
        Preprocess { mean: vec![0.0; 3], ..plain() },
    ] {
        std::assert_matches!(seen(Layout::Nchw, steps), Err(Error::TensorMismatch { .. }));
    }
    assert!(seen(Layout::Nchw, Preprocess { size: Some([1 << 30; 2]), ..plain() }).is_err());
}

#[test]
fn one_sessions_output_feeds_another_on_the_device() {
    let (mut net, x) = Net::new(0, &[1, 8, 8, 8]);
    let y = net.depthwise(x, 8);
    let models = [block(), net.model(&[y])];
    let sessions =
        |runtime: &Runtime| models.each_ref().map(|m| runtime.session(m, &checked()).unwrap());
    let (runtime, probe) = Mock::new().open();
    let [mut first, mut second] = sessions(&runtime);
    for side in [5, 5, 9] {
        let expected = second.run(&first.run(&image(side)).unwrap()).unwrap();
        let recordings = probe.recordings.load(SeqCst);
        first.submit(&[(&image(side)[0]).into()]).unwrap();
        second.submit(&first.finish_on_device().unwrap()).unwrap();
        assert_eq!(second.finish().unwrap(), expected);
        assert_eq!(probe.recordings.load(SeqCst), recordings);
    }
}

#[test]
fn a_device_buffer_keeps_its_length_on_a_device_that_rounds_up() {
    let mut mock = Mock::new();
    mock.granule = 256;
    let (runtime, (net, x)) = (mock.open().0, Net::new(0, &[3]));
    let mut session = runtime.session(&net.model(&[x]), &checked()).unwrap();
    let (mut buffer, values) = (DeviceBuffer::<f32>::new(&runtime, 3).unwrap(), [1.0, 2.0, 3.0]);
    session.run_into(&[TensorView::f32(&[3], &values)], &mut [buffer.output()]).unwrap();
    std::assert_matches!(session.submit(&[buffer.view(&[4])]), Err(Error::TensorSize { .. }));
    session.submit(&[buffer.view(&[3])]).unwrap();
    assert_eq!(session.finish().unwrap()[0].as_f32(), Some(&values[..]));
}
