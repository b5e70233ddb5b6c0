//! The reader and the rule book, on images built by hand. The e2e tests repeat the main cases with the real compiler.

mod amd;
mod build;
mod cuda;
mod hostile;
mod library;
mod programs;
mod spirv;
mod targets;

use urox_image::{Choice, Device, Refusal, choose};

fn device(target: &str) -> Device {
    Device { name: "Test GPU".to_owned(), target: target.parse().unwrap() }
}

#[track_caller]
fn chosen<'a>(image: &'a [u8], target: &str) -> Choice<'a> {
    choose(image, &device(target)).unwrap_or_else(|refusal| panic!("refused on {target}: {refusal}"))
}

#[track_caller]
fn refused(image: &[u8], target: &str) -> Refusal {
    choose(image, &device(target)).map(|choice| choice.reason).expect_err(target)
}

#[track_caller]
fn assert_says(text: impl ToString, phrases: &[&str]) {
    let text = text.to_string();
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}
