//! One transform. Data in a layout that cuFFT does not take, or would overwrite, passes through the workspace.

use super::plan::{Plan, Problem};
use super::settings::{Settings, Side};
use crate::Work;
use crate::array::{Array, Element};
use crate::gpu::Gpu;
use crate::work::Workspace;

/// With no `output` it is in place.
pub fn describe(
    gpu: &'static Gpu,
    settings: &Settings,
    is_forward: bool,
    input: usize,
    output: Option<usize>,
) -> Option<Work> {
    let addresses = [input, output.unwrap_or(input)];
    if output.is_none() != settings.is_in_place || addresses.contains(&0) {
        return None;
    }
    let [signal, spectrum] = settings.sides;
    let sides = if is_forward { [signal, spectrum] } else { [spectrum, signal] };
    let [from, to] =
        [0, 1].map(|end| Array { start: sides[end].array.start.wrapping_add(addresses[end]), ..sides[end].array });
    let [Side { shape: from_shape, scale, .. }, Side { shape: to_shape, .. }] = sides;

    let is_complex = signal.array.element.is_complex();
    let [last, middle, first, count] = signal.shape;
    let lengths: Vec<_> = [first, middle].into_iter().filter(|length| *length > 1).chain([last]).collect();
    let takes_strides = is_complex && lengths.len() == 1 && last > 1;
    let is_taken = |array: Array, shape| {
        array.start.is_multiple_of(spectrum.array.element.size() as usize) && (takes_strides || array.is_dense(shape))
    };
    let is_overwritten = if addresses[0] == addresses[1] { from != to } else { !is_complex && !is_forward };

    let mut workspace = Workspace::default();
    let (keeps_source, keeps_target) = (is_taken(from, from_shape) && !is_overwritten, is_taken(to, to_shape));
    let source = if keeps_source { from } else { workspace.array(from.element, from_shape) };
    let target = match keeps_target {
        true => to,
        false if is_complex && !keeps_source => source,
        false => workspace.array(to.element, to_shape),
    };
    let spacing = (!(source.is_dense(from_shape) && target.is_dense(to_shape))).then(|| {
        [source, target].map(|it| [it.strides[0], if count > 1 { it.strides[3] } else { it.strides[0] * last }])
    });
    let plan = Plan::of(gpu, Problem { elements: [from.element, to.element], lengths, count, spacing })?;
    let scratch = (plan.scratch_size > 0).then(|| workspace.list(Element::I8, plan.scratch_size as i64));
    Some(workspace.work(move |stream| {
        if !keeps_source {
            stream.copy(source, from, from_shape)?;
        }
        plan.run(stream, [stream.at(source), stream.at(target), scratch.map_or(0, |it| stream.at(it))], is_forward)?;
        if keeps_target && scale == 1.0 { Ok(()) } else { stream.copy_scaled(to, target, to_shape, scale) }
    }))
}
