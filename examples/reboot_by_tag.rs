//! Reboots the running guests that have a tag, one after another, each only once the last is back.
//!
//! It connects as `pvedeck` does, so it can be tried with the settings that `pvedeck simulate` prints:
//!
//!     cargo run --example reboot_by_tag -- web          # shows the plans
//!     cargo run --example reboot_by_tag -- web --run

use pvedeck::Cluster;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let tag = arguments.next().ok_or("usage: reboot_by_tag TAG [--run]")?;
    let run = arguments.next().is_some_and(|flag| flag == "--run");

    let cluster = Cluster::connect(None).await?;
    for guest in cluster.guests(&format!("tag:{tag}")).await? {
        if guest.status != "running" {
            println!(
                "Leaving {} on {}: it is {}",
                guest.name.as_deref().unwrap_or("a guest"),
                guest.node,
                guest.status
            );
            continue;
        }
        let plan = cluster.plan("reboot", &guest, &[("grace", "2m")]).await?;
        println!("{plan}");
        if run && !plan.is_refused() {
            plan.run().await?.iter().for_each(|note| println!("  {note}"));
        }
    }
    Ok(())
}
