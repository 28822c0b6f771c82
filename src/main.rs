fn main() -> color_eyre::Result<std::process::ExitCode> {
    pvedeck::main()
}
