//! `mnn bench`. Times are only checked for being there.

use serde_json::json;

use crate::sandbox::{Sandbox, list, number};

const WORKLOADS: &str = "\
name,op,batch,channels,height,width,kernel,stride,pad,dilation,out_channels,multiplier,runtime_weights
dw,depthwise,3,5,8,10,3,1,1,1
dw_row,depthwise,1,4,8,10,1x3,1x2,0x2,1x2,,2
dw_runtime,depthwise,2,4,6,6,3,1,0,1,,,true
up,depthwise_deconv,2,4,5,5,4,2,1,1
dense,conv,2,8,6,6,3,2,1,1,16
max,max_pool,2,4,7,7,2,2,0,1
avg,avg_pool,2,4,7,7,3,1,1,1
global_max,global_max_pool,2,4,7,7,0,0,0,1
global_avg,global_avg_pool,2,4,7,7,0,0,0,1
";

#[test]
fn a_model_s_timings_have_every_key() {
    let timings = Sandbox::new().json(0, "bench model.mnn --backend cpu --shape 2x3x32x48");
    assert_eq!([&timings["backend"], &timings["precision"]], ["cpu", "f32"]);
    assert_eq!(timings["shapes"], json!([[2, 3, 32, 48]]));
    assert_eq!(timings["default_size"], false);
    assert_eq!(timings["cpu_fallback_ops"], json!([]));
    assert_eq!(timings["image_tensors"], 0);
    for key in ["device_us", "host_to_host_us", "dispatches", "weight_bytes", "arena_bytes"] {
        assert!(number(&timings[key]) > 0.0, "{key}");
    }
    assert!(number(&timings["first_result_ms"]) > number(&timings["driver_init_ms"]));
    assert!(timings["device"].is_string());
}

#[test]
fn each_part_of_a_session_has_its_figures() {
    let (sandbox, bench) = (Sandbox::new(), "bench model.mnn --backend cpu --shape 1x3x32x32");
    let parts = "start,resizing,threads,pipeline,overhead,cycles";
    let figures =
        sandbox.json(0, &format!("{bench} --session {parts} --sizes 8 --cycles 4 --batch 2"));
    for key in [
        "start_cold_ms",
        "start_warm_ms",
        "new_size_median_ms",
        "host_after_8_sizes_mib",
        "eight_threads_speed_up",
        "batch_f32_pinned_us",
        "pipelined_u8_pinned_share_of_device",
        "host_to_host_us",
        "host_after_1_cycles_mib",
    ] {
        assert!(number(&figures[key]) > 0.0, "{key}");
    }
    assert!(number(&figures["arena_mib"]) <= 1.15 * number(&figures["peak_live_mib"]));
    sandbox.refuses(2, &format!("{bench} --session resizing"), "only 1023 sizes");
}

#[test]
fn each_workload_runs_at_its_own_sizes() {
    let sandbox = Sandbox::new();
    sandbox.write("ops.csv", WORKLOADS);
    let rows = sandbox.json(0, "bench --ops ops.csv --backend cpu");
    // The elements of the input and the output, and the multiply-adds.
    let expected = [
        ("dw", 1200 + 1200, 1200 * 9),
        ("dw_row", 320 + 320, 320 * 3),
        ("dw_runtime", 288 + 128, 128 * 9),
        ("up", 200 + 800, 200 * 16),
        ("dense", 576 + 288, 288 * 72),
        ("max", 392 + 72, 0),
        ("avg", 392 + 392, 0),
        ("global_max", 392 + 8, 0),
        ("global_avg", 392 + 8, 0),
    ];
    assert_eq!(list(&rows).len(), expected.len());
    for (row, (name, elements, multiply_adds)) in list(&rows).iter().zip(expected) {
        let sizes = json!([row["name"], row["bytes"], row["multiply_adds"]]);
        assert_eq!(sizes, json!([name, 4 * elements, multiply_adds]));
        assert!(number(&row["device_us"]) > 0.0 && number(&row["copy_us"]) > 0.0, "{row}");
        assert!(number(&row["error"]) < 1e-5 && row["kernel"].is_string(), "{row}");
    }
}

#[test]
fn a_filter_selects_rows_and_a_failing_row_spares_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write("ops.csv", format!("{WORKLOADS}dense_tiny,conv,1,4,2,2,5,1,0,1,4\n"));
    let rows = sandbox.json(1, "bench --ops ops.csv --backend cpu --filter dense --candidates");
    let [row] = list(&rows) else { panic!("{rows}") };
    assert_eq!(row["name"], "dense");
    assert!(list(&row["candidates"]).iter().any(|candidate| candidate["name"] == row["kernel"]));
    sandbox.refuses(1, "bench --ops ops.csv --filter absent", "no workload");
}

#[test]
fn a_table_saved_as_unicode_text_keeps_its_names() {
    let sandbox = Sandbox::new();
    sandbox.write_utf16("ops.txt", &WORKLOADS.replace(',', "\t").replace("dense", "größe 3×3"));
    let rows = sandbox.json(0, "bench --ops ops.txt --backend cpu --filter größe");
    assert_eq!(json!([rows[0]["name"], rows[0]["multiply_adds"]]), json!(["größe 3×3", 288 * 72]));
}
