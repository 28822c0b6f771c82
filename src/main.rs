fn main() -> color_eyre::Result<std::process::ExitCode> {
    #[cfg(target_env = "gnu")]
    return_large_blocks_at_once();
    pvedeck::main()
}

/// By default glibc keeps freed blocks as large as the largest so far, which holds several old inventories in memory.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "a call into the C library")]
fn return_large_blocks_at_once() {
    // SAFETY: it takes no pointer, and no other thread runs yet.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, 512 * 1024) };
}
