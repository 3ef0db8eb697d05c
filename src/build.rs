//! Link flags that shorten the start of the process, which happens at every hook of an agent.
//!
//! They are set here, not in `.cargo/config.toml`, so that `cargo install` gets them too.

fn main() {
    println!("cargo::rerun-if-changed=src/build.rs");
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let is_static = target("FEATURE").contains("crt-static");
    if target("OS") == "linux" && target("ENV") == "gnu" && !is_static {
        // At a fixed address, the loader has no tables of pointers to adjust, and so no pages to copy.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // The unwinder as part of the binary is one shared library fewer to load.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
