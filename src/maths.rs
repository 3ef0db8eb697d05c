//! The few functions of the C maths library that `gov` and its dependencies call, none of them often.
//!
//! With these at hand the linker leaves that library out. Loading it would add a tenth to every hook.

#[unsafe(no_mangle)]
extern "C" fn log(x: f64) -> f64 {
    libm::log(x)
}

#[unsafe(no_mangle)]
extern "C" fn log10(x: f64) -> f64 {
    libm::log10(x)
}

#[unsafe(no_mangle)]
extern "C" fn pow(x: f64, y: f64) -> f64 {
    libm::pow(x, y)
}
