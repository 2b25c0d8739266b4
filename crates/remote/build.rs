//! Generates the protocol's messages, without `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["function.proto"], ["proto"])?;
    // Sorted maps make the encoding, and so the tag, deterministic. Shared bytes make a request cheap to send twice.
    prost_build::Config::new().btree_map(["."]).bytes(["."]).compile_fds(descriptors)?;
    Ok(())
}
