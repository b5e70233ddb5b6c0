//! `urox devices`: what each device is, what code it takes, and how to build for it.

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use urox_abi::*;
use urox_image::{MatrixCombination, Target};
use urox_loader::inventory::{self, Listed};
use urox_loader::selector::{backend_name, device_type_name};

use crate::output::{self, Tone, bold, size};
use crate::present;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A value that the adapter does not report is `None`.
#[derive(Serialize)]
struct Description {
    selector: String,
    #[serde(skip)]
    label: String,
    name: String,
    backend: &'static str,
    r#type: &'static str,
    platform: String,
    driver: Option<String>,
    visible_to_sycl: bool,
    architecture: Option<String>,
    /// What `urox check --device` takes.
    target: Option<String>,
    memory_bytes: Option<u64>,
    limits: Limits,
    image_formats: Vec<String>,
    compiler_flags: Option<String>,
    matrix_combinations: Vec<Combination>,
    matrix_note: Option<String>,
}

#[derive(Serialize)]
struct Limits {
    compute_units: Option<u32>,
    work_group_size: Option<usize>,
    work_item_sizes: Vec<usize>,
    sub_group_sizes: Vec<u32>,
    local_memory_bytes: Option<u64>,
    allocation_bytes: Option<u64>,
    parameter_bytes: Option<usize>,
}

#[derive(Serialize)]
struct Combination {
    /// M, N and K; zero where any size up to `max_shape` works.
    shape: [u32; 3],
    max_shape: [u32; 3],
    /// Of A, B, C and D.
    types: [String; 4],
}

impl From<MatrixCombination> for Combination {
    fn from(MatrixCombination { max_m, max_n, max_k, m, n, k, a, b, c, d }: MatrixCombination) -> Self {
        Self { shape: [m, n, k], max_shape: [max_m, max_n, max_k], types: [a, b, c, d].map(|t| t.to_string()) }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let devices = present::map_selected(describe)?;
    if args.json {
        output::print_json(&devices)?;
    } else if !devices.is_empty() {
        print_summary(&devices)?;
        devices.iter().try_for_each(print_details)?;
    }
    if devices.is_empty() {
        output::print_error(Tone::Warning, "no device is visible; `urox doctor` says why");
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(listed: &Listed) -> Description {
    let device = &listed.device;
    let target = urox_loader::target::of(device);
    Description {
        selector: listed.selector_name(),
        label: listed.label(),
        name: device.name(),
        backend: backend_name(listed.platform.backend()),
        r#type: device_type_name(listed.device_type),
        platform: listed.platform.name(),
        driver: device.text(UR_DEVICE_INFO_DRIVER_VERSION).ok(),
        visible_to_sycl: !inventory::is_dropped_by_sycl(listed.platform),
        architecture: target.as_ref().map(Target::architecture),
        target: target.as_ref().map(Target::to_string),
        memory_bytes: device.info(UR_DEVICE_INFO_GLOBAL_MEM_SIZE).ok(),
        limits: Limits {
            compute_units: device.info(UR_DEVICE_INFO_MAX_COMPUTE_UNITS).ok(),
            work_group_size: device.info(UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE).ok(),
            work_item_sizes: device.list(UR_DEVICE_INFO_MAX_WORK_ITEM_SIZES).unwrap_or_default(),
            sub_group_sizes: device.list(UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL).unwrap_or_default(),
            local_memory_bytes: device.info(UR_DEVICE_INFO_LOCAL_MEM_SIZE).ok(),
            allocation_bytes: device.info(UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE).ok(),
            parameter_bytes: device.info(UR_DEVICE_INFO_MAX_PARAMETER_SIZE).ok(),
        },
        image_formats: target.iter().flat_map(Target::image_formats).map(ToString::to_string).collect(),
        compiler_flags: target.as_ref().map(Target::compiler_flags).filter(|flags| !flags.is_empty()),
        matrix_combinations: target.iter().flat_map(Target::matrix_combinations).map(Combination::from).collect(),
        matrix_note: target.as_ref().and_then(Target::matrix_note),
    }
}

fn known(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

fn joined(values: &[impl ToString], separator: &str) -> String {
    known((!values.is_empty()).then(|| values.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)))
}

fn print_summary(devices: &[Description]) -> std::io::Result<()> {
    let mut table = output::table(["Selector", "Type", "Name", "Architecture", "Memory", "Compute units"]);
    for device in devices {
        let tone = if device.visible_to_sycl { Tone::Good } else { Tone::Warning };
        table.add_row([
            tone.cell(&device.label),
            device.r#type.into(),
            (&device.name).into(),
            known(device.architecture.as_ref()).into(),
            known(device.memory_bytes.map(size)).into(),
            known(device.limits.compute_units).into(),
        ]);
    }
    output::print_table(&table)
}

fn print_details(device: &Description) -> std::io::Result<()> {
    let limits = &device.limits;
    let group = format!("{} items, {} at most", known(limits.work_group_size), joined(&limits.work_item_sizes, " x "));
    let unseen = "libsycl ignores this platform, so only the C API can use the device";
    let rows = [
        ("Platform", format!("{}, driver {}", device.platform, known(device.driver.as_ref()))),
        ("Note", if device.visible_to_sycl { String::new() } else { unseen.to_owned() }),
        ("Image formats", joined(&device.image_formats, ", ")),
        ("Build with", known(device.compiler_flags.as_ref())),
        ("Work-group", group),
        ("Sub-group sizes", joined(&limits.sub_group_sizes, ", ")),
        ("Local memory", known(limits.local_memory_bytes.map(size))),
        ("Largest allocation", known(limits.allocation_bytes.map(size))),
        ("Kernel arguments", known(limits.parameter_bytes.map(|bytes| format!("{bytes} bytes")))),
        ("joint_matrix", matrix_lines(device)),
    ];
    let mut table = output::table::<&str>([]);
    table.add_rows(
        rows.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| [name.to_owned(), value]),
    );
    output::print(format_args!("\n{}", bold(format_args!("{}  {}", device.label, device.name))))?;
    output::print_table(&table)
}

/// A line for each set of types, with its shapes as M x N x K.
fn matrix_lines(device: &Description) -> String {
    let mut combinations: Vec<_> = device.matrix_combinations.iter().collect();
    combinations.sort_by_key(|combination| &combination.types);
    let shape = |combination: &&Combination| {
        let sizes = combination.shape.iter().zip(combination.max_shape);
        let sizes = sizes.map(|(size, max)| if *size == 0 { format!("(1..{max})") } else { size.to_string() });
        sizes.collect::<Vec<_>>().join("x")
    };
    let lines = combinations.chunk_by(|one, next| one.types == next.types).map(|group| {
        let [a, b, c, d] = &group[0].types;
        format!("{a} * {b} + {c} -> {d}: {}", group.iter().map(shape).collect::<Vec<_>>().join(", "))
    });
    lines.chain(device.matrix_note.clone()).collect::<Vec<_>>().join("\n")
}
